# The DCG paper's Table 9: trained on personas of four sentences, and tested on five.
extends: convai2.yaml
tasks:
  four_to_five: -t cdg_parlai:convai2_cg --cdg-split four_to_five
rows:
  CTRL:
    train: -m cdg_parlai:ctrl -o $budget $order
    paper: [67.09, 77.21, 26.38, 19.44, 3.20, 12.51]
  DCG:
    train: -m cdg_parlai:dcg -o $convai2_presets
    paper: [70.63, 83.20, 31.18, 18.63, 2.32, 11.87]
