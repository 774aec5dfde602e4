# The fallback paper's Table 1. The other tables here extend this file.
sizes:
  cpu: {budget: cdg_parlai/budget/fallback_cpu, share: 0.5, turns: 1024}
  paper: {budget: cdg_parlai/budget/fallback_paper, share: -1, turns: -1}
tasks:
  films: -t cdg_parlai:cmu_dog_unanswerable --cdg-negatives paper
report: -dt test -ne $turns --metrics ''
against: Pipeline, RoBERTa
columns:
  D-1+: task/answerable/distinct-1
  D-2+: task/answerable/distinct-2
  D-3+: task/answerable/distinct-3
  D-4+: task/answerable/distinct-4
  D-5+: task/answerable/distinct-5
  D-6+: task/answerable/distinct-6
  B-1+: task/answerable/bleu-1
  B-2+: task/answerable/bleu-2
  B-3+: task/answerable/bleu-3
  B-4+: task/answerable/bleu-4
rows:
  End to end:
    train: -m cdg_parlai:fallback_e2e -o $budget
    paper: [3.4, 18.5, 34.0, 42.4, 46.1, 47.7]
  Pipeline, RoBERTa:
    train: -m cdg_parlai:fallback_pipeline -o $budget --answer-small-talk false
    paper: [3.7, 20.7, 39.0, 49.3, 54.0, 56.0]
  Unhindered:
    train: -m cdg_parlai:fallback -o $budget --answer-small-talk false --wording unchecked --word-marks false --control-loss-share $share
    flags: --control-decoding unhindered
    paper: [4.1, 23.7, 45.9, 59.1, 65.4, 68.1]
  Bottleneck:
    train: -m cdg_parlai:fallback -o $budget --answer-small-talk false --wording unchecked --word-marks false --control-loss-share $share
    paper: [4.1, 23.9, 46.5, 60.1, 66.6, 69.4]
