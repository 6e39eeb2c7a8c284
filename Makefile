PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
COMPILED := .venv/compiled
PACKAGES := games ratingnet strength jobs

.PHONY: setup stockfish demo test lint bench

setup: stockfish $(COMPILED)

demo: setup
	$(BIN)/plyscore score docs/sample.pgn --out demo-output --overwrite

test: setup
	$(BIN)/pytest

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: setup
	$(BIN)/python -m tests.bench $(ONLY)

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[dev]'
	touch $@

# numba does not notice a change to a kernel that a cached one calls.
$(COMPILED): $(INSTALLED) $(shell grep -rl 'kernel' --include='*.py' $(PACKAGES))
	find $(PACKAGES) -name '*.nb[ic]' -delete
	$(BIN)/python -m jobs.warm_up
	touch $@

stockfish:
	@sh .ci/install-stockfish
