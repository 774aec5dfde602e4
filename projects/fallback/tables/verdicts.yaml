# The fallback paper's Table 3.
extends: generation.yaml
columns:
  Accuracy: verdict_acc
  Recall+: recall+
  Precision+: precision+
  F1+: f1+
  Recall-: recall-
  Precision-: precision-
  F1-: f1-
rows:
  Pipeline, BERT:
    train: -m cdg_parlai:fallback_pipeline -o $budget --answer-small-talk false --classifier-backbone google-bert/bert-base-uncased
    flags: --verdict-only true
    paper: [83.2, 83.0, 83.1, 83.0, 83.5, 83.4, 83.4]
  Pipeline, RoBERTa:
    train: -m cdg_parlai:fallback_pipeline -o $budget --answer-small-talk false
    flags: --verdict-only true
    paper: [82.8, 71.9, 91.5, 80.5, 93.5, 77.3, 84.6]
  Unhindered:
    train: -m cdg_parlai:fallback -o $budget --answer-small-talk false --wording unchecked --word-marks false --control-loss-share $share
    flags: --verdict-only true --control-decoding unhindered
    paper: [90.6, 90.4, 90.7, 90.5, 90.9, 90.5, 90.7]
  Bottleneck:
    train: -m cdg_parlai:fallback -o $budget --answer-small-talk false --wording unchecked --word-marks false --control-loss-share $share
    flags: --verdict-only true
    paper: [91.6, 92.3, 91.1, 91.7, 91.2, 90.9, 91.1]
  Bottleneck, with our word marks:
    train: -m cdg_parlai:fallback -o $budget --answer-small-talk false --wording unchecked
    flags: --verdict-only true
