# A part of the DCG paper's Figure 8: --disentanglement-weight.
extends: dailydialog.yaml
rows:
  CTRL:
    train: -m cdg_parlai:ctrl -o $budget $order
  DCG, 0.01:
    train: -m cdg_parlai:dcg -o $dailydialog_presets --disentanglement-weight 0.01
  DCG, 0.05:
    train: -m cdg_parlai:dcg -o $dailydialog_presets --disentanglement-weight 0.05
  DCG, 0.1:
    train: -m cdg_parlai:dcg -o $dailydialog_presets --disentanglement-weight 0.1
  DCG, 0.15:
    train: -m cdg_parlai:dcg -o $dailydialog_presets --disentanglement-weight 0.15
  DCG, 0.3:
    train: -m cdg_parlai:dcg -o $dailydialog_presets --disentanglement-weight 0.3
