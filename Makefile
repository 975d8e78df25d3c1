PYTHON ?= python3
BIN := .venv/bin
TESTS ?= -n 2 --dist loadgroup

.PHONY: demo test test-oldest lint keywords

demo: .venv/installed
	$(BIN)/anonopt demo

test: .venv/installed-dev
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist loadgroup

test-oldest:
	PYTHON=$(PYTHON) .ci/oldest $(TESTS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

keywords: .venv/installed-dev
	$(BIN)/python tools/keywords.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@ .venv/installed
