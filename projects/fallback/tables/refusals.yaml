# The fallback paper's Table 2. Its counts are given as shares of half of its 18,921 test turns.
extends: generation.yaml
columns:
  FR+: task/answerable/refusal
  FR-: task/unanswerable/refusal
  Accuracy: verdict_acc
rows:
  End to end:
    train: -m cdg_parlai:fallback_e2e -o $budget
    paper: [41.8, 82.1]
  Pipeline, RoBERTa:
    train: -m cdg_parlai:fallback_pipeline -o $budget --answer-small-talk false
    paper: [27.9, 94.6]
  Unhindered:
    train: -m cdg_parlai:fallback -o $budget --answer-small-talk false --wording unchecked --word-marks false --control-loss-share $share
    flags: --control-decoding unhindered
    paper: [9.3]
  Bottleneck:
    train: -m cdg_parlai:fallback -o $budget --answer-small-talk false --wording unchecked --word-marks false --control-loss-share $share
    paper: [7.9]
