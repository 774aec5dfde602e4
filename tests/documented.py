"""Commands of the docs that the tests of their own features run."""

COMPARE = "cdg-parlai experiment examples/own_method/compare.yaml"
PAPER = "cdg-parlai experiment projects/dcg/tables/dailydialog.yaml --dry-run"
HUB_MODEL, ADDRESS = "HuggingFaceTB/SmolLM2-360M-Instruct", "http://127.0.0.1:8000/v1"
PROMPTED = (
    f"cdg-parlai report -t cdg_parlai:sample --models {HUB_MODEL} "
    f'"{ADDRESS} --temperature 0.7" --names Local Remote'
)
TWO_WORKERS = (
    "parlai multiprocessing_train --no-cuda --distributed-world-size 2 "
    "-t cdg_parlai:sample -m cdg_parlai:dcg -mf models/two/model"
)
COMMANDS = (COMPARE, PAPER, PROMPTED, TWO_WORKERS)
