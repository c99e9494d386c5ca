PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint

# Trains CARFeedback beside two baselines on made-up data, prints a table and writes a report.
demo: .venv/installed
	$(BIN)/newsfb benchmark benchmarks/demo.yaml --out results/demo

test: lint
	$(BIN)/pytest -q -n 2 --dist loadfile

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q torch==2.13.0 -e .
	touch $@

.venv/installed-dev: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q torch==2.13.0 -e '.[dev]'
	touch $@ .venv/installed
