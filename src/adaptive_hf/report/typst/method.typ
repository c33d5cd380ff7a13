#import "layout.typ": *

= Method

An optimizer is a direction followed by an update rule. First-order methods take the direction
$-nabla h$. Hessian-free optimization (HF) takes the $delta$ that solves
$ (G + lambda I) delta = -nabla h(theta), quad G = 1 / (|S|) sum_((x, y) in S) J^top H_L J, $
by conjugate gradient (CG), which needs only products $G v$. The damping $lambda$ is multiplied by
2/3 when the reduction ratio $rho$ exceeds 3/4, and by 3/2 when it is below 1/4. The paper's proposal
is to pass $delta$ to the update rule of Momentum or Adam. It gives no formulas for this; we hand
$-delta$ to Keras's own rules in place of the gradient.

#let path(name) = [#facts.ravine.at(name).steps steps at rate #facts.ravine.at(name).rate]
#plot("ravine_momentum")[SGD (#path("sgd")) and Momentum SGD (#path("momentum")) on a ravine.]
#plot("ravine_adam")[SGD and Adam (#path("adam")) on the same ravine.]

*Fixed by the paper:* one hidden layer of 300 units; MNIST, CIFAR-10 and CIFAR-100 with 50,000
training examples each; six optimizers; Algorithms 1 to 6; and training loss against iterations. We
have its text but not its plots, so we compare with its words.

*Our choices* are everything else:
- The activation, batch size, run length and seeds in the table below; softmax cross-entropy; Glorot
  initialisation; pixels divided by 255 and centred on the training mean.
- MNIST's training examples are the first in an order given by their content, and its test set is the
  official one.
- HF finds its step by CG backtracking and an Armijo search from $alpha = 1$. The control, "HF,
  tuned α", takes a tuned constant step.
- CG starts from the previous raw $delta$, decayed, and $rho$ is measured at the raw $delta$ on the
  step's own batch, against the damped quadratic. Gradient and curvature share that batch.
- $lambda$ has a tuned lower bound. A guard shortens or undoes a step that raises its batch's
  loss by more than that loss or the recent average, whichever is larger; the paper has none.
- *A deviation:* Algorithm 6 calls for a preconditioner without naming one, and these runs use none.

#tabulate(facts.study.setup)[What was trained.]

#tabulate((
  ("where", "printed", "implemented"),
  ([Algorithm 1], $D s_(i-1) <- W^top D s_i$, $D a_(i-1) <- W^top D s_i$),
  ([Section 3.2], [$theta <- theta + v_t$, and α is called the learning rate], [$v_(t+1)$; α is the momentum and ε the learning rate]),
  ([Algorithm 2], [ε inside the root], [outside, as in Keras]),
  ([Section 3.5.1], $delta_t = nabla h + beta delta_(t-1)$, $-nabla h$),
  ([Section 3.5.2], [$H$ times the gradient], [$H$ times any CG direction]),
  ([Algorithm 4], $R a_i dot.o phi'' dot.o R s_i$, $D a_i dot.o phi'' dot.o R s_i$),
  ([Algorithms 4, 5], [$s_i$; in 5, $R D a_i$ before the backward loop], [$z_i$; $R D a_K$]),
  ([Section 3.5.3], [$H_L = I$ for squared error], [true of half the squared norm; Keras's mean over $m$ outputs gives $2 I \/ m$]),
  ([Section 3.5.4], [raise λ when ρ is far above 1], [far below 1, as its own rule says]),
  ([Section 3.5.4], [$G$ may have negative eigenvalues], [it has none for a convex loss]),
))[Apparent slips in our copy of the paper. Some may stem from the extraction of its text.]
