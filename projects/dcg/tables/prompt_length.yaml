# A part of the DCG paper's Figure 8: --task-prompt-length.
extends: dailydialog.yaml
rows:
  CTRL:
    train: -m cdg_parlai:ctrl -o $budget $order
  DCG, 4:
    train: -m cdg_parlai:dcg -o $dailydialog_presets --task-prompt-length 4
  DCG, 14:
    train: -m cdg_parlai:dcg -o $dailydialog_presets --task-prompt-length 14
  DCG, 44:
    train: -m cdg_parlai:dcg -o $dailydialog_presets --task-prompt-length 44
  DCG, 94:
    train: -m cdg_parlai:dcg -o $dailydialog_presets --task-prompt-length 94
  DCG, 144:
    train: -m cdg_parlai:dcg -o $dailydialog_presets --task-prompt-length 144
