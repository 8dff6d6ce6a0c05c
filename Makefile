# A thin front for `dawnbench`. Every target makes .venv on first use.
PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
# A value as one word for the shell, whatever it holds; nothing if it is empty.
word_of = $(if $1,'$(subst ','\'',$1)')
required = $(or $(call word_of,$($1)),$(error Give $1=, as in `make help`))
fail = { echo $(call word_of,error: $(strip $1)) >&2; exit 2; }
is_on = $(filter-out 0 false no,$1)
OVERRIDES = $(if $(call is_on,$(SMOKE)),smoke=true) $(if $(RUNTIME),runtime=$(RUNTIME)) $(ARGS)
# In the C locale, a Python before 3.13 cannot start in a .venv whose path has accents.
ifneq ($(filter C POSIX,$(LC_ALL)),)
export LC_ALL := C.UTF-8
endif

.PHONY: help install entry new check submit reproduce leaderboard study loaders profile base-image
.PHONY: test test-containers test-gpu lint lint-entries bench schema

help: ## List these targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 17

install: .venv/installed ## Leave the command in .venv/bin/dawnbench

entry: install ## Run an entry: [ENTRY=squad-bidaf] [SMOKE=1] [RUNTIME=local] [ARGS='key=value ...']
	@$(BIN)/dawnbench run $(call word_of,$(ENTRY)) $(OVERRIDES)

new: install ## Write an entry: ENTRY=mine [TASK=cifar10] [FRAMEWORK=numpy|pytorch|tensorflow|jax]
	@$(BIN)/dawnbench new $(call required,ENTRY) $(TASK:%=--task %) $(FRAMEWORK:%=--framework %)

check: install ## All that a pull request must pass: ENTRY=mine [RUNTIME=local]
	@$(BIN)/dawnbench check $(call required,ENTRY) $(OVERRIDES)

submit: install ## Copy a run or a set into its entry's results/: RESULT=PATH
	@$(BIN)/dawnbench submit $(call required,RESULT) $(if $(ENTRY),--entry $(call word_of,$(ENTRY)))

reproduce: install ## Run a result again and compare: RESULT=PATH [RUNTIME=local] [ARGS=...]
	@$(BIN)/dawnbench reproduce $(call required,RESULT) $(OVERRIDES)

leaderboard: install ## Show the boards and write them to site/: [ARGS='DIR ...']
	@$(BIN)/dawnbench leaderboard --site site $(ARGS)

study: install ## Run a study: STUDY=batch-size or a file [SMALL=1] [SMOKE=1] [ARGS='--slurm ...']
	@$(BIN)/dawnbench study $(call required,STUDY) $(if $(call is_on,$(SMALL)),--small) $(OVERRIDES)

loaders: install ## Check and time the data loaders: [FULL=1] [SMOKE=1] [ARGS='loader=default,ffcv ...']
	@$(BIN)/dawnbench loaders $(if $(call is_on,$(FULL)),--full) $(OVERRIDES)

profile: install ## Show where an entry's time goes: [ENTRY=cifar10-resnet] [SMOKE=1] [ARGS=...]
	@$(BIN)/dawnbench profile $(or $(call word_of,$(ENTRY)),digits-mlp) $(OVERRIDES)

base-image: install ## Make the base image without a registry
	@$(BIN)/dawnbench base-image

test: .venv/installed-test ## The tests that need no Docker, GPU or download
	$(BIN)/python -m pytest --numprocesses=auto --maxprocesses=4 $(ARGS)

test-containers: .venv/installed-test .venv/installed-frameworks ## The rest: Docker, Chromium, frameworks
	$(BIN)/python -m pytest --numprocesses=auto --maxprocesses=4 -m 'container or frameworks' $(ARGS)

test-gpu: .venv/installed-test ## Every GPU path, against the CPU: FRAMEWORK_PYTHON=PATH has PyTorch
	FRAMEWORK_PYTHON=$(call required,FRAMEWORK_PYTHON) $(BIN)/python -m pytest tests/gpu -m gpu \
		--numprocesses=auto --maxprocesses=8 --junitxml=results/test-gpu.xml -o junit_logging=all $(ARGS)

lint: .venv/installed-lint ## ruff on all code, the layers and mypy on the harness
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy harness

lint-entries: .venv/installed-lint .venv/installed-frameworks ## mypy on the reference entries and templates
	for entry in $$(cat entries/reference.txt); do \
		MYPYPATH=entries $(BIN)/mypy entries/$$entry/*.py || exit; done
	MYPYPATH=entries $(BIN)/mypy -p _loaders
	for framework in numpy pytorch tensorflow jax; do \
		$(BIN)/mypy templates/$$framework/entry.py templates/images/features.py || exit; done
	$(BIN)/mypy templates/questions/features.py
	$(BIN)/mypy templates/photos/features.py

bench: .venv/installed-test .venv/installed-frameworks ## Measure the harness itself, in Docker
	@cd tests && ../$(BIN)/python -m benchmarks.run $(ARGS)

schema: install ## Write the JSON Schemas in docs/ from the models
	@$(BIN)/python -c "from dawnbench.results.store import *; print(json_schema(Result), end='')" > docs/result.schema.json
	@$(BIN)/python -c "from dawnbench.results.store import *; print(json_schema(RunSet), end='')" > docs/set.schema.json

# A .venv that this recipe began is removed again if it fails; one that was there is kept.
.venv/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 10))' 2>/dev/null || $(call fail,\
		dawnbench needs Python 3.10 or newer; $(PYTHON) is older or missing. \
		Install one and name it: make PYTHON=python3.12 ...)
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || $(call fail,\
		$(PYTHON) cannot make virtual environments. \
		On Debian or Ubuntu: sudo apt-get install python3-venv)
	@echo "Installing dawnbench in .venv" >&2
	@[ -e .venv ] || trap '[ -e $@ ] || rm -rf .venv' EXIT; trap 'exit 130' INT TERM; \
		$(PYTHON) -m venv .venv && $(PIP) --editable . >&2 && touch $@
	@$(BIN)/python -m compileall -q harness

.venv/installed-%: .venv/installed
	@$(PIP) --editable '.[$*]' >&2
	@touch $@
