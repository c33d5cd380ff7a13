// The answer that a study's report opens with.
#import "layout.typ": tabulate

#let _gain(it) = if it.as_ratio [
  Gain is the baseline's score over the row's, so above 1 is better.
] else [
  Gain is the row's lead over the baseline, so above 0 is better.
]

#let deciding(study) = {
  for panel in study.rankings [
    #if study.rankings.len() > 1 [#strong(panel.data).] #panel.answer
    #tabulate(panel.deciding.table)[
      #panel.data, against #panel.baseline. #if not panel.is_race { _gain(panel.deciding) }
      A speed-up is the baseline's time to reach #if panel.is_race [the target] else [its own score] over the row's.
    ]
  ]
  [
    Each run is scored at its best evaluation by #study.deciding, and a diverged run at its first.
    Brackets hold 95% t-intervals, paired by seed; they need two seeds or more, and are not adjusted for
    multiple comparisons. An optimizer that misses on any seed gets no speed-up.
  ]
}

#let tests(study) = {
  [
    The test split chooses nothing. These are its scores at the evaluations that the #study.deciding
    chose, in the same order.
  ]
  for panel in study.rankings {
    for it in panel.tests {
      tabulate(it.table)[#panel.data: #it.metric, against #panel.baseline. #_gain(it)]
    }
  }
}
