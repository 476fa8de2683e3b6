PYTHON ?= python3
VENV ?= .venv
EXTRAS ?= dev,rnn,cluster,docs
BIN = $(VENV)/bin
INSTALL = $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test lint docs benchmarks

demo: $(VENV)/installed
	rm -f demo/simulated.csv demo/simulated_parameters.csv
	$(BIN)/weberfit simulate --model weber --out demo/simulated.csv
	$(BIN)/weberfit fit demo/simulated.csv --out demo/results

test: $(VENV)/installed-$(EXTRAS)
	$(BIN)/pytest --numprocesses auto --dist loadfile

lint: $(VENV)/installed-$(EXTRAS)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/installed-$(EXTRAS)
	$(BIN)/sphinx-build --quiet --fresh-env --fail-on-warning docs build/docs
	@echo "The site is at build/docs/index.html."

benchmarks: $(VENV)/installed-$(EXTRAS)
	$(BIN)/python -m benchmarks $(ONLY)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml | $(BIN)/python
	$(INSTALL) .
	touch $@

$(VENV)/installed-$(EXTRAS): pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[$(EXTRAS)]"
	touch $@
