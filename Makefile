PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: demo test test-slow lint docs wheel benchmark

demo: .venv/base.installed
	$(BIN)/agriseg demo

test: .venv/dev.installed
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2

test-slow: .venv/dev.installed
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2 -m slow

lint: .venv/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/base.installed
	$(BIN)/python docs/write_cli.py

wheel:
	PYTHON=$(PYTHON) bash .ci/wheel

benchmark: .venv/dev.installed
	$(BIN)/python benchmarks/speed.py $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/base.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@

.venv/dev.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[dev]"
	touch $@
