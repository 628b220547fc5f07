# Every target sets up what it needs in $(VENV), so each works in a fresh clone.

VENV ?= .venv
BIN := $(VENV)/bin
NEW_ENOUGH := -c 'import sys; sys.exit(sys.version_info < (3, 11))'
PYTHON ?= $(shell for name in python3 python3.11 python3.12 python3.13 python3.14; do \
	$$name $(NEW_ENOUGH) 2>/dev/null && echo $$name && break; done)

# The pins were tested on Python 3.11. Another Python may have no wheel for one, and then goes without them.
define install
$(BIN)/python -m pip install --constraint constraints.txt $(1) || { \
	$(BIN)/python -c 'import sys; sys.exit(sys.version_info[:2] == (3, 11))' && \
	echo "The tested versions do not install on this Python. Trying the newest ones." && \
	$(BIN)/python -m pip install $(1); }
endef

.PHONY: help demo dev test lint bench

help:
	@echo "make demo               fine-tune whisper-tiny on the packaged sample, and score it"
	@echo "make dev                install the extras and the development tools"
	@echo "make test               run the tests; those on real data need EARTUNE_CORPORA"
	@echo "make lint               check style, formatting and types"
	@echo "make bench [CASE=name]  time eartune beside its peers; see benchmarks/README.md"

dev: $(VENV)/.dev

demo: $(VENV)/.eartune
	$(BIN)/eartune demo $(ARGS)

# With worksteal each process keeps to neighbouring tests, so few models and exports are made in both.
test: $(VENV)/.dev
	$(BIN)/python -m pytest --numprocesses 2 --dist worksteal $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(VENV)/.dev
	$(BIN)/python -m benchmarks $(CASE) $(ARGS)

# torch comes first and alone, so that nothing which depends on it chooses its build.
$(VENV)/.torch: constraints.txt
	@test -n "$(PYTHON)" && $(PYTHON) $(NEW_ENOUGH) || { \
		echo "eartune needs Python 3.11 or newer. Name one: make $(MAKECMDGOALS) PYTHON=/path/to/python"; exit 2; }
	@test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	@echo "Installing PyTorch into $(VENV). This happens once, and can take a few minutes."
	@$(call install,torch)
	@touch $@

$(VENV)/.eartune: $(VENV)/.torch pyproject.toml
	@echo "Installing eartune into $(VENV)."
	@$(call install,-qq --editable .)
	@touch $@

$(VENV)/.dev: $(VENV)/.torch pyproject.toml
	@echo "Installing eartune, its extras and the development tools into $(VENV)."
	@$(call install,-qq --editable '.[dev]')
	@touch $(VENV)/.eartune $@
