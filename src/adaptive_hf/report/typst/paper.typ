// The replication. The reference adds chapters from the other committed studies.
#import "layout.typ": *
#import "results.typ" as results
#import "gradient_methods.typ": chapter
#let study = facts.study
#show: article.with(study.title)

A replication of Tetsuya Motokawa and Taro Tezuka, _Adaptive second-order optimization in neural
networks_ (University of Tsukuba; in Japanese). The paper applies Momentum and Adam to the direction
that Hessian-free optimization (HF) finds, and supports four claims with three plots. We test them
with #count(study.runs, "run") on #count(study.seeds, "seed"), of which #study.diverged diverged.

= Verdicts

#tabulate(study.verdicts.table)[
  The paper's claims. Each ratio is the baseline's score over the optimizer's, so above 1 is what the
  paper claims; the range runs over optimizers and data sets.
]
#if "reference" in facts {
  tabulate(facts.reference)[The committed reference, for comparison with this run.]
}

#let span(key) = study.verdicts.ranges.at(key)
#if "1-first_order" in study.verdicts.ranges [
  The best first-order optimizer took #span("1-first_order") times as many iterations to reach its own
  final loss as the second-order ones did; #study.verdicts.misses of their runs never reached it, and
  count as the whole run.
]
#if "2-line_search" in study.verdicts.ranges and "2-constant_step" in study.verdicts.ranges [
  On CIFAR, HF with a line search ended at #span("2-line_search") times the loss of the adaptive variants.
  Plain HF with a tuned constant step ended at #span("2-constant_step") times their loss. The second ratio is
  what Momentum and Adam add once plain HF may also take a smaller step.
]

#if "4-line_search" in study.verdicts.ranges [
  On MNIST, where the paper finds the difference hard to see, HF with a line search ended at #span("4-line_search")
  times the loss of the adaptive variants.
  The widest gap is #study.verdicts.widest_gap\-fold.
]

#if "sensitivity" in facts [
  #let changed = facts.sensitivity.verdicts.changed
  These verdicts hold for our reading of what the paper leaves open. @sensitivity tries other readings
  in shorter runs, and #count(changed, "verdict") there #if changed == 1 [differs] else [differ] from that study's baseline.
  #tabulate(facts.sensitivity.verdicts.departures)[The verdicts that another reading of the paper changes.]
]

The metrics and rules were fixed before tuning. A comparison is _reproduced_ when its 95% t-interval,
paired by seed, lies at or above the smallest effect of interest and no run missed; _not reproduced_
when it lies below; and otherwise _inconclusive_. A claim is reproduced when all its comparisons are,
and not reproduced when any one is not. Intervals are not adjusted for multiple comparisons, and they
reflect seeds only, not the luck of tuning.

#include "method.typ"

= Results
#for (i, (title, name)) in study.panels.zip(study.loss_figures).enumerate() {
  plot(name, [Loss over the whole training set: #title. #if i == 0 { results.bands(study) }])
}
#if "reference" in facts { plot("beside_reference")[This run beside the committed reference.] }
#results.outcomes(study)
#results.comparisons(study)
#results.seconds(study)
#results.held-out(study, "test")
#results.traces(study)

#if "spectrum" in study.figures [
  How much of the curvature does the damping leave? Along an eigenvector of G with the eigenvalue $e$, the
  exact damped step is the share $e slash (e + lambda)$ of Newton's. Far below λ, HF is gradient descent.
  #plot("spectrum")[
    The largest eigenvalues of G on the step's own batch, for the first seed on CIFAR-10. Dashed lines mark that step's λ.
  ]
  #tabulate(facts.spectrum)[
    The directions left are the sum of those shares over all eigenvalues, estimated from random signs, with its standard error.
  ]
]

= Tuning
#results.settings(study)

#let side-study(name, body) = if name in facts {
  let side = facts.at(name)
  [#heading(side.title) #label(name)]
  body
  [ The study has #count(side.runs, "run"), of which #side.diverged diverged. ]
  results.tuning(side)
  results.borrowed(side)
  tabulate(side.setup)[What was trained in #raw(name).]
  plot(name + "/loss")[Training loss in #raw(name). #results.bands(side)]
  plot(name + "/seconds")[The same against training seconds.]
  tabulate(side.verdicts.table)[The replication's decision rules applied to #raw(name).]
  results.outcomes(side)
  tabulate(side.machines)[The hardware, versions and commit of #raw(name).]
}

#side-study("sensitivity")[
  Each variant changes one thing that the paper leaves open: `sigmoid` replaces ReLU; `martens` takes a
  large gradient batch, a smaller curvature batch and Martens's preconditioner; `large_epsilon` raises
  HF+Adam's ε; and `no_guard` drops the guard, which changes nothing where it never acts. Each retunes
  the step size (for the line search, the least λ). The runs are shorter and fewer than above, so compare each variant with
  `baseline`.
]
#side-study("architectures")[
  The paper names convolutional and recurrent networks as future work, so it claims nothing about
  these runs. The rules below only ask whether its claims would carry over.
]

#if "suite" in facts [
  #let suite = facts.suite
  = #suite.title
  The paper's conclusion proposes to carry its idea over to K-FAC, which is by James Martens and Roger Grosse,
  _Optimizing neural networks with Kronecker-factored approximate curvature_ (2015). The library's `KFAC()` does
  so: it runs Adam in the eigenbasis of the Kronecker factors, averages the weights, and sets a weight decay from the noise that it meets. Here it runs untuned
  against AdamW with warm-up and cosine decay. No control separates the gain of averaging from that of the curvature. The defaults of
  `KFAC()` were chosen on the first four tasks and on four problems outside the suite. The last four tasks set no number, but
  they are not blind: earlier defaults had missed on three of them, and the outside problems were made to resemble those.
  #results.tuning(suite)

  #tabulate(facts.overview.steps)[
    AdamW's steps to its best validation loss, and how many times fewer K-FAC needs to reach it, over
    #count(suite.seeds, "paired seed"). A step of K-FAC costs more than one of AdamW.
  ]
  #tabulate(facts.overview.test)[Test loss, at each run's best evaluation by the validation loss.]
  #plot("suite/steps")[Validation loss against iterations. #results.bands(suite)]
  #tabulate(suite.setup)[What was trained in the suite.]
  #tabulate(suite.settings)[The settings in the suite.]
  #tabulate(suite.machines)[The suite's hardware, versions and commit.]
]

#if "lecture" in facts [
  = From steepest descent to Hessian-free
  #chapter(facts.lecture)
]

= Provenance
#results.data(study)
#results.provenance(study)

MNIST is by Yann LeCun, Corinna Cortes and Christopher Burges; CIFAR by Alex Krizhevsky, Vinod Nair and
Geoffrey Hinton. CG's stopping rule, warm start, backtracking and preconditioner follow James Martens,
_Deep learning via Hessian-free optimization_ (2010).
