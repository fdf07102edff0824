# The versions for which every pinned package has a wheel.
PYTHONS := 3.11 3.12 3.13 3.14
CANDIDATES := $(or $(PYTHON),python3 $(addprefix python,$(PYTHONS)) python)
SUITS := import sys; sys.exit("%d.%d" % sys.version_info[:2] not in "$(PYTHONS)".split())
FOUND = $(shell for each in $(CANDIDATES); do $$each -c '$(SUITS)' 2>/dev/null && echo $$each && break; done)
NOT_FOUND := gpuwarden needs one of Python $(PYTHONS), and found none as: $(CANDIDATES). \
	Put one on PATH, or name it with PYTHON=/path/to/python
# Named after PYTHON, so that choosing another makes .venv again.
INSTALLED := .venv/installed$(subst /,-,$(PYTHON))
BIN := .venv/bin

.PHONY: install demo test bench chart lint format pins
.DEFAULT_GOAL := install

install: $(INSTALLED)

$(INSTALLED): pyproject.toml requirements.txt requirements-dev.txt
	$(or $(FOUND),$(error $(NOT_FOUND))) -m venv --clear .venv
	$(BIN)/pip install --quiet --only-binary :all: -r requirements-dev.txt
	$(BIN)/pip install --quiet --only-binary :all: --no-deps --editable .
	@touch .venv/installed $@

demo: install
	@$(BIN)/python -m webhook.sandbox.demo $(if $(KEEP),--keep)

# Hundreds of processes start, and each would otherwise compile the package again.
test: lint
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest --numprocesses 3 --dist loadfile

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
