# The DCG paper's Table 3, with its ablations.
extends: dailydialog.yaml
tasks:
  convai2: -t cdg_parlai:convai2_cg --cdg-split paper
train: $persona_steps
columns:
  P-SIM: persona_sim
  P-NLI: persona_nli
  P-MAE: persona_mae
  BLEU-1: bleu-1
  BLEU-2: bleu-2
  METEOR: meteor
rows:
  Pretrained:
    train: -m cdg_parlai:pretrained -o $budget -tstep 1
    paper: [60.16, 72.47, 23.12, 12.33, 1.54, 8.95]
  FUDGE:
    train: -m cdg_parlai:fudge -o $budget
  PPLM:
    train: -m cdg_parlai:pplm -o $budget
    paper: [59.90, 75.98, 25.03, 13.20, 1.65, 9.06]
  Fine-tuning:
    train: -m cdg_parlai:finetune -o $budget $order
    paper: [65.48, 69.50, 19.21, 16.53, 2.40, 10.96]
  CTRL:
    train: -m cdg_parlai:ctrl -o $budget $order
    paper: [65.20, 77.65, 26.12, 18.39, 3.12, 12.23]
  Prompt-tuning:
    train: -m cdg_parlai:prompt_tuning -o $budget $order $prompt
    paper: [64.84, 74.30, 24.56, 17.59, 2.60, 11.22]
  DCG:
    train: -m cdg_parlai:dcg -o $convai2_presets
    paper: [69.03, 81.20, 30.42, 19.55, 2.68, 12.42]
  DCG without the task prompt:
    train: -m cdg_parlai:dcg -o $convai2_presets,cdg_parlai/dcg/no_task_prompt
    paper: [67.35, 78.50, 28.44, 12.18, 1.05, 7.61]
  DCG without disentanglement:
    train: -m cdg_parlai:dcg -o $convai2_presets,cdg_parlai/dcg/no_disentanglement
    paper: [68.25, 79.00, 28.53, 18.34, 2.39, 11.63]
  Pretrained, told in words:
    train: -m cdg_parlai:pretrained -o $budget -tstep 1 --attribute-text true
  Our DCG, with an adapter and guidance:
    train: -m cdg_parlai:dcg -o $budget
