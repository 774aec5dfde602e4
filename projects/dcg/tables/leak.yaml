# Ours: the paper's split against the clean one.
extends: dailydialog.yaml
tasks:
  paper: -t cdg_parlai:dailydialog_cg --cdg-split paper
  clean: -t cdg_parlai:dailydialog_cg --cdg-split clean
against: constant reply
rows:
  DCG:
    train: -m cdg_parlai:dcg -o $dailydialog_presets
