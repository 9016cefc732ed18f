PYTHON ?= python3
BIN := .venv/bin
# More workers than a small machine has cores, since the system tests mostly wait.
PYTEST := $(BIN)/pytest -n 4 --dist loadgroup --no-loadscope-reorder

# The tests start dozens of processes, which would each compile the whole product again.
unexport PYTHONDONTWRITEBYTECODE
# Its idle threads spin, on cores that the other tests need.
export OPENBLAS_NUM_THREADS := 1

# Without Node, the tests of the TypeScript client and of Node's exporters skip.
NODE_MODULES := $(if $(shell command -v npm),client-js/node_modules/.installed tests/node/node_modules/.installed)

.PHONY: run test test-quick test-browser test-system test-postgres lint benchmarks

run: .venv/.installed
	$(BIN)/calibsite serve --demo $(ARGS)

test: .venv/.installed-dev $(NODE_MODULES)
	$(PYTEST) --ignore tests/system --ignore tests/browser $(ARGS)

test-browser: .venv/.installed-dev
	$(BIN)/pytest tests/browser $(ARGS)

test-system: .venv/.installed-dev
	$(PYTEST) tests/system $(ARGS)

test-quick: .venv/.installed-dev
	$(BIN)/pytest -n auto --dist loadgroup -q -m "not slow" --ignore tests/system --ignore tests/browser $(ARGS)

test-postgres: .venv/.installed-dev
	CALIBSITE_TEST_POSTGRES=1 $(PYTEST) -m "database and not simulation and not one_database" $(ARGS)

# The checks load Django's settings, which must not touch the developer's own data folder.
lint: export CALIBSITE_DATA_DIR := .venv/lint-data
lint: .venv/.installed-dev $(NODE_MODULES)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python manage.py makemigrations --check --dry-run
	$(if $(NODE_MODULES),cd client-js && npm run --silent lint)

benchmarks: .venv/.installed-dev
	$(BIN)/python -m benchmarks $(ARGS)

%/node_modules/.installed: %/package-lock.json
	cd $* && npm ci --silent --no-audit --no-fund --ignore-scripts
	@touch $@

.venv/.installed-dev: EXTRA := dev
.venv/.installed .venv/.installed-dev: pyproject.toml uv.lock
	@if command -v uv >/dev/null; then \
		uv sync --frozen --inexact --compile-bytecode $(if $(EXTRA),--extra $(EXTRA)); \
	else \
		$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Calibsite needs Python 3.11 or later. Try: make PYTHON=python3.11")' && \
		echo 'Installing into .venv, which can take a few minutes.' && \
		$(PYTHON) -m venv .venv && $(BIN)/python -m pip install --quiet -e '.$(if $(EXTRA),[$(EXTRA)])'; \
	fi
	@touch $@ .venv/.installed
