#import "layout.typ": plot, tabulate

#let chapter(lecture) = [
  Takashi Hasuike's lecture _Gradient methods: basics and applications_ (Waseda University; in
  Japanese) ends where the paper begins. Its methods share one iteration: choose a direction $d_k$,
  search along it for a step $alpha_k$, and set $x_(k+1) = x_k + alpha_k d_k$.

  *Why steepest descent stalls.* On $f(x) = 1/2 (x - x^*)^top Q (x - x^*)$, with gradient $g$ and an
  exact line search, one step multiplies $f$ by
  $ 1 - (g^top g)^2 / ((g^top Q g) (g^top Q^(-1) g)) <= ((kappa - 1) / (kappa + 1))^2 <= 1 - 1 / kappa, $
  where $kappa = lambda_n \/ lambda_1$ is the condition number. The last bound follows from the
  lecture's inequality, and the sharper one is Kantorovich's. From (10, 1) on diag(1, 10) the measured
  ratio is #lecture.ratio, against bounds of #lecture.kantorovich and #lecture.bound.

  #plot("lecture/zigzag")[Paths on diag(1, 10). Coordinate descent is quick only because the axes happen to be the eigenvectors.]
  #plot("lecture/ratios")[Steepest descent's one-step ratio, with the formula and both bounds.]

  *Curvature helps.* At κ = #lecture.condition, steepest descent needs
  #lecture.iterations.at("steepest descent") iterations and coordinate descent
  #lecture.iterations.at("coordinate descent"). BFGS needs #lecture.iterations.BFGS and Newton's method
  #lecture.iterations.Newton, but both hold a matrix. Conjugate gradient (CG) needs
  #lecture.iterations.CG, and only multiplies by $Q$: that makes it Hessian-free. In exact arithmetic
  it would end within as many steps as there are dimensions; rounding delays it as κ grows.

  #plot("lecture/conditioning")[Iterations to shrink the gradient a millionfold, on random quadratics in 20 dimensions.]

  *Newton's method needs damping.* It seeks any stationary point. On $x^2 - y^2 + y^4 \/ 4$ it ends at
  #lecture.ends.Newton, the saddle. With $H + lambda I$ in place of $H$, as in the paper's section
  3.5.4, it ends at #lecture.ends.at("damped Newton"), a minimum.

  #plot("lecture/saddle")[Newton's method and its damped form from the same start.]

  *AdaBoost is coordinate descent.* Take each decision stump as a coordinate of the exponential loss.
  The steepest one has the least weighted error $epsilon$, the exact line search gives the step
  $1/2 ln((1 - epsilon) \/ epsilon)$, and the training error stays below
  $product 2 sqrt(epsilon (1 - epsilon))$.

  #plot("lecture/boosting")[AdaBoost on the Wisconsin breast-cancer data (Wolberg, Street and Mangasarian) and on two MNIST digits.]
  #tabulate(lecture.boosting)[AdaBoost's last round. scikit-learn chooses its stumps by Gini impurity.]

  *The perceptron.* The lecture trains a tanh network on squared error, one example at a time. There
  $H_L = I$, so Hessian-free optimization on the same problem is the Levenberg-Marquardt method.

  #plot("lecture/regression")[Fitting a sine. For Levenberg-Marquardt, each gradient and each product with $G$ counts as a pass.]
  #tabulate(lecture.regression)[The perceptron's last loss.]
]
