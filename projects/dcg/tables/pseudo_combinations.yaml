# A part of the DCG paper's Figure 8: --pseudo-combinations.
extends: dailydialog.yaml
rows:
  CTRL:
    train: -m cdg_parlai:ctrl -o $budget $order
  DCG, 1:
    train: -m cdg_parlai:dcg -o $dailydialog_presets --pseudo-combinations 1
  DCG, 2:
    train: -m cdg_parlai:dcg -o $dailydialog_presets --pseudo-combinations 2
  DCG, 4:
    train: -m cdg_parlai:dcg -o $dailydialog_presets --pseudo-combinations 4
  DCG, 8:
    train: -m cdg_parlai:dcg -o $dailydialog_presets --pseudo-combinations 8
