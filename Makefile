PYTHON ?= python3
BIN := .venv/bin

# Tests start many processes. What they import is compiled once, on first use.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test quick lint generate

run: .venv/.run
	@$(BIN)/council run examples/job-queue/decision.yaml

test:
	@$(MAKE) --no-print-directory -j 2 lint quick

quick: .venv/.test
	$(BIN)/pytest -q -n auto --dist worksteal

lint: .venv/.test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

generate: .venv/.test
	$(BIN)/python -m scripts.generate

$(BIN)/python:
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet 'pip>=25.3'  # an older one takes twice as long to resolve

.venv/.run: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet -c constraints.txt -e '.[local]'
	touch $@

.venv/.test: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile -c constraints.txt -e '.[local,research,cluster,serve,azure,bedrock,vertex,otel,dev]'
	touch $@
