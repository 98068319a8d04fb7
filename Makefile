# Each target but gpu-check first makes the virtual environment, if it is missing or out of date.
PYTHON ?= $(firstword $(foreach name,python3.14 python3 python3.13 python3.12,$(shell \
	$(name) -c 'import sys; (3, 12) <= sys.version_info < (3, 15) and print(sys.executable)' 2>/dev/null)))
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo test test-system gpu-check lint reference wheel-check

demo: $(VENV)/installed
	$(BIN)/study run demo

test: $(VENV)/installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -m "not system" --numprocesses 2 --dist loadfile --no-loadscope-reorder

# One at a time: these start several processes each.
test-system: $(VENV)/installed-dev
	$(BIN)/pytest -m system

# A GPU host may have no network, so this installs nothing. Without the environment, it takes the host's Python.
gpu-check:
	PYTHONPATH="$(CURDIR)$${PYTHONPATH:+:$$PYTHONPATH}" $(or $(wildcard $(BIN)/python),$(PYTHON),python3) benchmarks/gpu_check.py $(ARGS)

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python docs/generate.py --check

reference: $(VENV)/installed
	$(BIN)/python docs/generate.py

wheel-check: $(VENV)/installed-dev
	bash .ci/check-wheel $(BIN)/python

$(BIN)/python:
	$(if $(PYTHON),,$(error Python 3.14 is needed, or 3.12 or 3.13; name it with PYTHON=...))
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable .
	touch $@

$(VENV)/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@ $(VENV)/installed
