# The DCG paper's Figure 5, on the forced grid.
extends: dailydialog.yaml
columns:
  E-ACC, seen: grid/seen/emotion_macro_acc
  E-ACC, unseen: grid/unseen/emotion_macro_acc
  A-ACC, seen: grid/seen/act_macro_acc
  A-ACC, unseen: grid/unseen/act_macro_acc
rows:
  Fine-tuning:
    train: -m cdg_parlai:finetune -o $budget $order
  CTRL:
    train: -m cdg_parlai:ctrl -o $budget $order
    paper: [71.27, 67.34, 43.15, 33.50]
  DCG:
    train: -m cdg_parlai:dcg -o $dailydialog_presets
    paper: [71.07, 70.66, 39.09, 38.98]
