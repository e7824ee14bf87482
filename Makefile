PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL ?= $(BIN)/python -m pip install

# The TensorFlow run takes longest, so it is cut in two: these folders, and all the rest.
FIRST_HALF := $(wildcard $(addprefix tests/,data export files serving workflows))
# The runs share the cores, where threads of their own would only wait for each other.
PYTEST := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q

.PHONY: demo docs test lint test-tensorflow test-first-half test-second-half test-jax test-torch

demo: $(VENV)/.plain
	$(BIN)/python examples/train.py

docs: $(VENV)/.dev
	$(BIN)/python docs/write_api.py

# Keras takes its backend once in a process, so each backend gets a run of its own. The four run
# at once, so that no core is idle while the last one ends.
test: $(VENV)/.dev
	$(MAKE) -j4 test-second-half test-first-half test-jax test-torch lint

test-tensorflow: test-first-half test-second-half

test-first-half: $(VENV)/.dev
	KERAS_BACKEND=tensorflow $(PYTEST) -m "backend or not many_trainings" $(FIRST_HALF)

test-second-half: $(VENV)/.dev
	KERAS_BACKEND=tensorflow $(PYTEST) -m "backend or not many_trainings" $(addprefix --ignore=,$(FIRST_HALF))

test-jax: $(VENV)/.dev
	KERAS_BACKEND=jax $(PYTEST) -m backend

test-torch: $(VENV)/.dev
	KERAS_BACKEND=torch $(PYTEST) -m "backend or many_trainings"

lint: $(VENV)/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.plain: pyproject.toml | $(BIN)/python
	$(INSTALL) -e .
	touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/python
	$(INSTALL) -e ".[dev]"
	touch $@
