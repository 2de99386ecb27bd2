PYTHON ?= python3
BIN := .venv/bin

.PHONY: run setup test lint benchmark gpu

run: setup
	$(BIN)/fieldmarks

setup: .venv/.installed

# Two processes of one thread are quicker than one of two.
test: .venv/.dev-installed
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadgroup

lint: .venv/.dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy core app.py pages

benchmark: .venv/.dev-installed
	$(BIN)/python benchmarks/run.py $(ARGS)

gpu: .venv/.dev-installed
	$(BIN)/pytest tests/gpu
	$(BIN)/python benchmarks/gpu.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -r requirements.txt
	touch $@

.venv/.dev-installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -e ".[dev]"
	touch .venv/.installed $@
