PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test bench chart lint format pins
.DEFAULT_GOAL := install

install: .venv/installed

.venv/installed: pyproject.toml requirements.txt requirements-dev.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "gpuwarden needs Python 3.11 or newer: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r requirements-dev.txt
	$(BIN)/pip install --quiet --no-deps --editable .
	@touch $@

demo: install
	@$(BIN)/python -m webhook.sandbox.demo $(if $(KEEP),--keep)

test: lint
	$(BIN)/pytest --numprocesses 3 --dist loadfile

bench: install
	$(BIN)/python -m benchmarks $(ARGS)

chart: install
	$(BIN)/python helm/generate.py

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	$(BIN)/gpuwarden policy lint --strict policies
	$(BIN)/gpuwarden policy test policies

format: install
	$(BIN)/ruff check --fix --exit-zero --silent .
	$(BIN)/ruff format .

pins: install
	CUSTOM_COMPILE_COMMAND="make pins" $(BIN)/pip-compile --quiet --strip-extras --no-annotate --no-emit-index-url \
		--no-emit-find-links --no-emit-options --output-file requirements.txt pyproject.toml
