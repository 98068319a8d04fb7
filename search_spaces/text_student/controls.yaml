description: The student beside a tuned backbone, and beside the same teaching with no text and with the wrong text.
method: text_student
dataset: [cora, citeseer]
seeds: [3, 4, 5, 6, 7, 8, 9, 10, 11, 12]  # with this test_seed, the splits on which proxy_purifier/joint-search confirms
defaults: own
metric: macro_f1
params:
  data.test_seed: 0
grid:
  data.split: [random, per_class]
ablation:
  backbone: {method: supervised}
  student: {}
  "student, no text": {teachers.text: none}
  "student, shuffled text": {teachers.text: shuffled}
  "student, on unscored nodes": {imitation.nodes: unscored}
report:
  rows: variant
  columns: [dataset, data.split]
  spread: std
  compare: [[student, "student, no text"]]
