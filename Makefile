PYTHON ?= python3
BIN := .venv/bin
PORT ?= 8000
# pip would compile on one core, and the libraries' own tests too.
PRECOMPILE := $(BIN)/python -m compileall -qq -j 0 -x '/tests/' .venv/lib kace_web learner cards solver || true

.PHONY: run demo test test-slow test-postgres check bench lock

run: .venv/installed
	$(BIN)/kace serve --port $(PORT)

demo: .venv/installed
	$(BIN)/kace demo --port $(PORT)

# Three processes keep two cores busy, as some tests wait for servers.
test: .venv/installed-dev
	$(BIN)/pytest -q -n 3 --dist worksteal -m 'not slow'

test-slow: .venv/installed-dev
	$(BIN)/pytest -q -n 3 --dist worksteal -m slow

# All the tests, on a throwaway PostgreSQL.
test-postgres: .venv/installed-dev
	$(BIN)/python -m tests.servers $(BIN)/pytest -q -n 3 --dist worksteal

check: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	DATABASE_URL=sqlite://:memory: $(BIN)/kace makemigrations --check --dry-run

bench: .venv/installed-dev
	$(BIN)/python -m benchmarks.imports
	$(BIN)/python -m benchmarks.workspace

# Pins the dependencies that pyproject.toml names. Needs uv.
COMPILE := uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate
lock:
	$(COMPILE) pyproject.toml -o requirements.txt
	$(COMPILE) --group dev --constraints requirements.txt -o requirements-dev.txt

.venv/installed: requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit("KACE needs Python 3.11 or later: make run PYTHON=python3.12" if sys.version_info < (3, 11) else 0)'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --no-compile --no-deps -r requirements.txt -e .
	@$(PRECOMPILE)
	touch $@

.venv/installed-dev: .venv/installed requirements-dev.txt
	$(BIN)/pip install --quiet --disable-pip-version-check --no-compile --no-deps -r requirements-dev.txt
	@$(PRECOMPILE)
	touch $@

include vendor.mk
