# The DCG paper's Figure 6: training on a share of the data.
extends: dailydialog.yaml
against: CTRL, 100%
rows:
  CTRL, 5%:
    train: -m cdg_parlai:ctrl -o $budget $order --cdg-train-share 0.05
  DCG, 5%:
    train: -m cdg_parlai:dcg -o $dailydialog_presets --cdg-train-share 0.05
  CTRL, 10%:
    train: -m cdg_parlai:ctrl -o $budget $order --cdg-train-share 0.1
  DCG, 10%:
    train: -m cdg_parlai:dcg -o $dailydialog_presets --cdg-train-share 0.1
  CTRL, 25%:
    train: -m cdg_parlai:ctrl -o $budget $order --cdg-train-share 0.25
  DCG, 25%:
    train: -m cdg_parlai:dcg -o $dailydialog_presets --cdg-train-share 0.25
  CTRL, 50%:
    train: -m cdg_parlai:ctrl -o $budget $order --cdg-train-share 0.5
  DCG, 50%:
    train: -m cdg_parlai:dcg -o $dailydialog_presets --cdg-train-share 0.5
  CTRL, 100%:
    train: -m cdg_parlai:ctrl -o $budget $order --cdg-train-share 1
  DCG, 100%:
    train: -m cdg_parlai:dcg -o $dailydialog_presets --cdg-train-share 1
