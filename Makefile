PYTHON ?= python3
PORT ?= 8000
BIN := .venv/bin

.PHONY: install demo test types wheels

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint constraints.txt --editable '.[dev]' --editable client
	touch $@

demo: install
	$(BIN)/deepcf demo --port $(PORT)

tests/node/node_modules: tests/node/package.json
	if command -v npm >/dev/null; then npm install --prefix tests/node --no-package-lock --no-audit --no-fund && touch $@; fi

test: install tests/node/node_modules
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 3 --dist worksteal

types: install tests/node/node_modules
	$(BIN)/python -m tests.support.typescript

wheels: install
	$(BIN)/python -m build --wheel --outdir dist .
	$(BIN)/python -m build --wheel --outdir dist client
