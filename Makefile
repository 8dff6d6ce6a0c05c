# A thin front for `dawnbench`. Every target makes .venv on first use.
PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
# A value as one word for the shell, whatever it holds; nothing if it is empty.
word_of = $(if $1,'$(subst ','\'',$1)')
OVERRIDES = $(if $(filter-out 0 false no,$(SMOKE)),smoke=true) $(if $(RUNTIME),runtime=$(RUNTIME)) $(ARGS)

.PHONY: help install entry base-image test test-all lint bench schema

help: ## List these targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 14

install: .venv/installed ## Leave the command in .venv/bin/dawnbench

entry: install ## Run an entry: [ENTRY=squad-bidaf] [SMOKE=1] [RUNTIME=local] [ARGS='key=value ...']
	@$(BIN)/dawnbench run $(call word_of,$(ENTRY)) $(OVERRIDES)

base-image: install ## Make the base image without a registry
	@$(BIN)/dawnbench base-image

test: .venv/installed-test ## The tests that need no Docker, GPU or download
	$(BIN)/python -m pytest $(ARGS)

test-all: .venv/installed-test .venv/installed-lint ## The rest: real containers, and the frameworks
	$(BIN)/python -m pytest -m 'container or frameworks' $(ARGS)

lint: .venv/installed-lint ## ruff on all code, mypy on the source
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy harness

bench: .venv/installed-test ## Measure the harness itself, in Docker
	@$(BIN)/python tests/benchmarks/run.py $(ARGS)

schema: install ## Write the JSON Schemas in docs/ from the models
	@$(BIN)/python -c "from dawnbench.results import *; print(json_schema(Result), end='')" > docs/result.schema.json
	@$(BIN)/python -c "from dawnbench.results import *; print(json_schema(RunSet), end='')" > docs/set.schema.json

.venv/installed: pyproject.toml
	@echo "Installing dawnbench in .venv" >&2
	@$(PYTHON) -m venv .venv
	@$(PIP) --editable . >&2
	@touch $@

.venv/installed-%: .venv/installed
	@$(PIP) --editable '.[$*]' >&2
	@touch $@
