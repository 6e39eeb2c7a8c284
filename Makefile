PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
# Each worker keeps to one thread, since threads that wait for a busy core spin.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder
PACKAGES := plyscore games ratingnet strength jobs

.PHONY: setup stockfish demo test test-fast lint bench check-install check-gpu check-hosts models lock

setup: stockfish $(INSTALLED)
	@$(BIN)/python -m compileall -q $(PACKAGES)
	@$(BIN)/python -m plyscore.jobs.warm_up

demo: setup
	$(BIN)/plyscore score docs/sample.pgn --out demo-output --overwrite

test: setup
	$(PYTEST)

test-fast: setup
	$(PYTEST) -m 'not slow'

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# docs/measurements.md has the results. ONLY="reader default" runs only those benchmarks.
bench: setup
	$(BIN)/python -m tests.bench $(ONLY)

# This installs the last commit from a wheel and from a git URL, and runs it read-only.
check-install: stockfish
	PYTHON=$(PYTHON) sh .ci/check-install

# This compares a GPU with the CPU, and prints the gains for ratingnet/costs.py. Its first step needs
# only torch, numba and pyarrow.
check-gpu: setup
	$(BIN)/python -m tests.bench.network
	$(BIN)/pytest -k cuda -rs

# This runs three hosts in network namespaces, and cuts a link. It needs unshare and ip.
check-hosts: setup
	$(BIN)/python -m tests.cluster.hosts

# This trains the shipped models again.
models: setup
	$(MAKE) -f ratingnet/recipe.mk $(ONLY)

# This pins the installed versions.
lock: $(INSTALLED)
	echo '# What `make`, CI and the image install, from `make lock`. pyproject.toml has the ranges.' > constraints.txt
	$(BIN)/pip freeze --exclude plyscore | sed 's/+[a-z0-9]*$$//' >> constraints.txt

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[dev]'
	touch $@

stockfish:
	@sh .ci/install-stockfish
