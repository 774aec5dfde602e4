# The DCG paper's Table 2, with its ablations. The other tables here extend this file.
sizes:
  cpu:
    budget: cdg_parlai/budget/dcg_cpu
    dailydialog_presets: cdg_parlai/budget/dcg_cpu,cdg_parlai/dcg/frozen
    convai2_presets: cdg_parlai/budget/dcg_cpu,cdg_parlai/dcg/frozen
    order: ""
    prompt: ""
    split: clean
    turns: 192
    contexts: 6
    mae_steps: 250
    persona_steps: -tstep 268
  paper:
    budget: cdg_parlai/budget/dcg_paper
    dailydialog_presets: cdg_parlai/budget/dcg_paper,cdg_parlai/dcg/dailydialog_paper
    convai2_presets: cdg_parlai/budget/dcg_paper,cdg_parlai/dcg/convai2_paper
    order: --attribute-position prefix --loss-span history-and-reply
    prompt: --task-prompt-length 50 --task-prompt-init random
    split: paper
    turns: -1
    contexts: 32
    mae_steps: 3000
    persona_steps: ""
tasks:
  dailydialog: -t cdg_parlai:dailydialog_cg --cdg-split $split
report: -dt test -ne $turns --grid-contexts $contexts --metrics control,meteor,language
against: CTRL
columns:
  E-ACC: emotion_acc
  E-MAE: emotion_mae
  A-ACC: act_acc
  A-MAE: act_mae
  BLEU-1: bleu-1
  BLEU-2: bleu-2
  METEOR: meteor
  Grid E-ACC: grid/emotion_acc
  Grid A-ACC: grid/act_acc
rows:
  Pretrained:
    train: -m cdg_parlai:pretrained -o $budget -tstep 1
    paper: [50.36, 60.46, 27.82, 31.61, 11.53, 1.58, 9.03]
  FUDGE:
    train: -m cdg_parlai:fudge -o $budget
    flags: --fudge-strength 8
    paper: [60.10, 64.29, 27.21, 29.21, 12.24, 1.13, 8.67]
  PPLM:
    train: -m cdg_parlai:pplm -o $budget
    paper: [51.57, 56.87, 33.60, 33.71, 11.77, 1.34, 9.26]
  CoCon:
    train: -m cdg_parlai:cocon -o $budget
    paper: [52.79, 59.99, 29.44, 34.51, 6.91, 0.42, 11.50]
  Fine-tuning:
    train: -m cdg_parlai:finetune -o $budget $order
    paper: [62.74, 66.77, 35.66, 37.02, 21.64, 10.19, 19.15]
  CTRL:
    train: -m cdg_parlai:ctrl -o $budget $order
    paper: [67.34, 69.55, 33.50, 36.15, 24.76, 11.42, 20.45]
  Prompt-tuning:
    train: -m cdg_parlai:prompt_tuning -o $budget $order $prompt
    paper: [57.06, 62.78, 30.36, 32.53, 19.71, 7.36, 15.13]
  CatPrompt:
    train: -m cdg_parlai:cat_prompt -o $budget $order
    paper: [60.91, 66.50, 36.75, 38.43, 24.07, 11.17, 20.72]
  DCG:
    train: -m cdg_parlai:dcg -o $dailydialog_presets
    paper: [70.66, 72.61, 38.98, 41.63, 26.33, 14.16, 24.57]
  DCG without the task prompt:
    train: -m cdg_parlai:dcg -o $dailydialog_presets,cdg_parlai/dcg/no_task_prompt
    paper: [66.80, 68.02, 41.83, 41.50, 19.18, 6.74, 15.63]
  DCG without disentanglement:
    train: -m cdg_parlai:dcg -o $dailydialog_presets,cdg_parlai/dcg/no_disentanglement
    paper: [60.41, 64.57, 38.07, 39.45, 22.45, 9.20, 19.55]
  Pretrained, told in words:
    train: -m cdg_parlai:pretrained -o $budget -tstep 1 --attribute-text true
  Our DCG, with an adapter and guidance:
    train: -m cdg_parlai:dcg -o $budget
