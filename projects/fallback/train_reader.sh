#!/usr/bin/env bash
# Rebuilds the zoo's reader: train_reader.sh [more flags for parlai train_model]
set -euo pipefail
parlai train_model -t cdg_parlai:help_desks -m cdg_parlai:reader -tstep 1500 -vstep 300 -vme 384 \
    --warmup-updates 40 --model-file models/reader/model "$@"
# The last step, in model.checkpoint, does best on the validation questions about real pages.
