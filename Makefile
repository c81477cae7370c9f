PYTHON ?= python3
PORT ?= 8000
# cpu, or one of PyTorch's CUDA builds, such as cu130. By default, whatever PyPI has.
TORCH ?=
BIN := .venv/bin

.PHONY: install demo lint kernels test types wheels

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
ifneq ($(TORCH),)
	$(BIN)/pip install --constraint constraints.txt --no-deps torch --index-url https://download.pytorch.org/whl/$(TORCH)
else ifeq ($(shell uname),Linux)
	@echo "PyTorch from PyPI brings several GB of CUDA packages. With no NVIDIA GPU, add TORCH=cpu to this command."
endif
	$(BIN)/pip install --constraint constraints.txt --editable '.[dev]' --editable client
	touch $@

demo: install
	$(BIN)/deepcf demo --port $(PORT)

tests/node/node_modules: tests/node/package.json
	if command -v npm >/dev/null; then npm install --prefix tests/node --no-package-lock --no-audit --no-fund && touch $@; fi

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# One test fills Numba's cache, or each of pytest's processes would compile every kernel.
kernels: install
	OMP_NUM_THREADS=1 $(BIN)/pytest --quiet tests/app/api/test_orders.py -k "alternatives and sqlite"

test: install tests/node/node_modules
	$(MAKE) --jobs 2 --output-sync lint kernels
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 3 --dist worksteal

types: install tests/node/node_modules
	$(BIN)/python -m tests.support.typescript

wheels: install
	$(BIN)/python -m build --wheel --outdir dist .
	$(BIN)/python -m build --wheel --outdir dist client
