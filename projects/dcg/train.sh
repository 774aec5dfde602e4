#!/usr/bin/env bash
# Rebuilds a zoo model: train.sh dailydialog|persona [more flags for parlai train_model]
set -euo pipefail
name=${1:-}
case $name in
dailydialog)
    recipe=(-t cdg_parlai:dailydialog_cg --cdg-split clean -bs 12 -tstep 900)
    ;;
persona)
    recipe=(-t cdg_parlai:convai2_cg -bs 16 -tstep 330 --attribute-position prefix --guidance 0)
    ;;
*) echo "usage: $0 dailydialog|persona [flags]" >&2 && exit 2 ;;
esac
shift
parlai train_model -m cdg_parlai:dcg --text-truncate 48 --label-truncate 64 --skip-generation true \
    --cdg-written-replies only --pseudo-combinations 0 -vstep 1000 -vme 16 \
    --model-file "models/$name/model" "${recipe[@]}" "$@"
