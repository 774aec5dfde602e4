#!/usr/bin/env bash
# Rebuilds the zoo's fallback model: train.sh [more flags for parlai train_model]
set -euo pipefail
parlai train_model -t cdg_parlai:cmu_dog_unanswerable,cdg_parlai:notes -m cdg_parlai:fallback \
    --adapter-rank 8 --label-truncate 64 -tstep 730 -vstep 300 -vme 256 --skip-generation true \
    --model-file models/fallback/model "$@"
