# The DCG paper's Tables 5 and 6.
extends: dailydialog.yaml
report: -ne 32 --grid-contexts 0 --metrics cost
columns:
  Millions of trained weights: trained_weights
  Tokens a second: tokens_a_second
rows:
  Pretrained:
    train: -m cdg_parlai:pretrained -o $budget -tstep 1
  FUDGE:
    train: -m cdg_parlai:fudge -o $budget
    flags: --fudge-strength 8
  PPLM:
    train: -m cdg_parlai:pplm -o $budget
  CoCon:
    train: -m cdg_parlai:cocon -o $budget
  Fine-tuning:
    train: -m cdg_parlai:finetune -o $budget $order
  CTRL:
    train: -m cdg_parlai:ctrl -o $budget $order
  Prompt-tuning:
    train: -m cdg_parlai:prompt_tuning -o $budget $order $prompt
  CatPrompt:
    train: -m cdg_parlai:cat_prompt -o $budget $order
  DCG:
    train: -m cdg_parlai:dcg -o $dailydialog_presets
