PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint test-tensorflow test-jax test-torch

demo: $(VENV)/.plain
	$(BIN)/python examples/train.py

# Keras takes its backend once in a process, so each backend gets a run of its own.
test: lint
	$(MAKE) -j2 test-tensorflow test-jax test-torch

test-tensorflow: $(VENV)/.dev
	KERAS_BACKEND=tensorflow $(BIN)/pytest -q

test-jax test-torch: test-%: $(VENV)/.dev
	KERAS_BACKEND=$* $(BIN)/pytest -q -m backend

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
