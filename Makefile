PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint

demo: $(VENV)/.plain
	$(BIN)/python examples/train.py

# Keras takes its backend once in a process, so each backend gets a run of its own.
test: lint
	KERAS_BACKEND=tensorflow $(BIN)/pytest
	KERAS_BACKEND=jax $(BIN)/pytest -m backend
	KERAS_BACKEND=torch $(BIN)/pytest -m backend

lint: $(VENV)/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.plain: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -e .
	touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -e ".[dev]"
	touch $@
