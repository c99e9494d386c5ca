PYTHON ?= python3
BIN := .venv/bin

# Compiling every installed module takes minutes. Python compiles the few that it imports, and must keep the result.
INSTALL := $(BIN)/pip install -q --no-compile torch==2.13.0
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint pytest

# Trains CARFeedback beside two baselines on made-up data, prints a table and writes a report.
demo: .venv/installed
	$(BIN)/newsfb benchmark benchmarks/demo.yaml --out results/demo

test:
	$(MAKE) -j 2 lint pytest

pytest: .venv/installed-dev
	$(BIN)/pytest -q -n 2 --dist loadfile --no-loadscope-reorder

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(INSTALL) -e .
	touch $@

.venv/installed-dev: pyproject.toml
	$(PYTHON) -m venv .venv
	$(INSTALL) -e '.[dev]'
	touch $@ .venv/installed
