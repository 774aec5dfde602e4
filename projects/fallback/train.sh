#!/usr/bin/env bash
# Rebuilds the zoo's fallback model: train.sh [more flags for parlai train_model]
set -euo pipefail
parlai train_model -t cdg_parlai:cmu_dog_unanswerable -m cdg_parlai:fallback \
    --max-train-time 2100 -vstep 400 -vme 192 --skip-generation true \
    --model-file models/fallback/model "$@"
