# Ours: one model, with guidance off and on.
extends: dailydialog.yaml
against: Guidance 0
rows:
  Guidance 0:
    train: -m cdg_parlai:dcg -o $budget
    flags: --guidance 0
  Guidance 2:
    train: -m cdg_parlai:dcg -o $budget
    flags: --guidance 2
