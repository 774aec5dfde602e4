PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test recipes benchmark gpu setup crowd

demo: setup
	$(BIN)/python projects/demo.py

test: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder

recipes: setup
	$(BIN)/pytest -n 2 -m recipes

benchmark: setup
	$(BIN)/python -m benchmarks

gpu: setup
	$(BIN)/pytest -rs tests/test_gpu.py
	$(BIN)/python -m benchmarks --device cuda --offline

# Mephisto's first import writes its settings, and fails if two processes do so at once.
crowd: setup
	$(BIN)/pip install -r requirements-crowd.txt
	$(BIN)/pip install --no-deps mephisto==1.1.1
	$(BIN)/python -c 'import cdg_parlai.compat.mephisto'

setup: .venv/.installed

.venv/.installed: requirements.txt pyproject.toml setup.py
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -r requirements.txt
	$(BIN)/pip install --no-deps parlai==1.7.2 --editable .
	touch $@
