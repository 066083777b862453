PYTHON ?= python3
BIN = .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)

.PHONY: demo test lint bench

demo: .venv/.has-base
	@$(BIN)/brierkit demo

test: .venv/.has-test
	$(BIN)/python -m pytest -n auto

lint: .venv/.has-test .venv/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/.has-bench
	$(BIN)/python benchmarks/run.py $(ONLY)

# One stamp for each extra, so that each target installs only what it needs.
.venv/.has-%: pyproject.toml | .venv/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --editable ".$(if $(filter base,$*),,[$*])"
	@$(BIN)/python -m compileall -q src
	@touch $@

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv
