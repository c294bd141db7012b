PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install
PLUGINS := $(wildcard plugins/*)

.PHONY: demo test lint docs

demo: .venv/installed
	@run=runs/demo-$$(date +%Y%m%d-%H%M%S) && \
	$(BIN)/lightrec fit --config demo --out $$run && echo && \
	$(BIN)/lightrec recommend $$run -k 5 --user jazz-fan-1 metal-fan-1

test: .venv/installed
	OMP_NUM_THREADS=1 POLARS_MAX_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed
	$(BIN)/mkdocs build --strict

.venv/installed: pyproject.toml constraints.txt $(PLUGINS:%=%/pyproject.toml)
	$(PYTHON) -m venv .venv
	$(INSTALL) --quiet --constraint constraints.txt --editable '.[dev]'
	$(INSTALL) --quiet --no-deps --no-build-isolation $(PLUGINS:%=--editable %)
	touch $@
