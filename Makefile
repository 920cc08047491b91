PYTHON ?= python3
BIN := .venv/bin
KERNELS := $(wildcard flightsw/*/*.c flightsw/*/*.h flightsw/*/build.py)

.PHONY: run test lint soak bench fuzz clean

run: .venv/base
	$(BIN)/flightsw run $(ARGS)

test: .venv/test
	$(BIN)/pytest -n auto --dist worksteal $(ARGS)

lint: .venv/test .venv/lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

soak: .venv/test
	$(BIN)/pytest -n auto --dist worksteal --timeout 0 tests/soak $(ARGS)

bench: .venv/test .venv/bench
	$(BIN)/pytest --timeout 0 tests/benchmarks $(ARGS)

clean:
	rm -rf .venv build dist *.egg-info flightsw/*/*.so

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/base: pyproject.toml $(KERNELS) | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/%: pyproject.toml $(KERNELS) | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[$*]"
	@touch $@ .venv/base
