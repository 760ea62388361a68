PYTHON ?= python3
JOBS ?= 2
BIN := .venv/bin
READY := .venv/.ready
PYTEST := $(BIN)/python -m pytest -q -n $(JOBS) --dist loadfile --no-loadscope-reorder

ifneq ($(wildcard ../shared/data),)
export TRANSFORMER_LAB_DATA ?= $(abspath ../shared/data)
endif

.PHONY: help setup book lint test test-fast refresh

help:
	@echo "make book            build the book in _build/html"
	@echo "make test            lint, types, all tests, every notebook run again"
	@echo "make test-fast       lint, types and the quick tests"
	@echo "make refresh CH=06   run one chapter and save its outputs"
	@echo "make setup           only set up .venv, as the others do when needed"

setup: $(READY)

# torch goes first and alone, so that no other package chooses its build.
$(READY): requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or newer is needed: add PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install "$$(grep '^torch==' requirements.txt)"
	$(BIN)/pip install -r requirements.txt
	$(BIN)/pip install --no-build-isolation --no-deps -e .
	touch $@

book: $(READY)
	rm -rf _build
	$(BIN)/jupyter-book build . -W -n --keep-going --all -q
	@echo "Open file://$(CURDIR)/_build/html/index.html"

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy transformer_lab tools book/_ext experiments
	$(BIN)/mypy --explicit-package-bases chapters/*/diagrams.py chapters/*/problems.py

test: lint
	$(PYTEST) --durations 10 --nbval-lax --nbval-current-env --nbval-cell-timeout 1800 tests notebooks

test-fast: lint
	$(PYTEST) -m "not slow"

refresh: $(READY)
	$(BIN)/python -m tools.chapters refresh $(or $(CH),$(error Name a chapter: make refresh CH=06))
