# The DCG paper's Figure 7. The maps are in the report, under each system.
extends: dailydialog.yaml
against: CatPrompt
rows:
  CatPrompt:
    train: -m cdg_parlai:cat_prompt -o $budget $order
  DCG without disentanglement:
    train: -m cdg_parlai:dcg -o $dailydialog_presets,cdg_parlai/dcg/no_disentanglement
  DCG:
    train: -m cdg_parlai:dcg -o $dailydialog_presets
