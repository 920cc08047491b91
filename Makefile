PYTHON ?= python3
BIN := .venv/bin
REQUIREMENTS := pyproject.toml flightsw/requirements.txt ground/requirements.txt
RELEASE := e022cde
KERNELS := $(foreach kernel,flightsw/payload flightsw/quantum/kernel,$(wildcard $(kernel)/*.[ch] $(kernel)/build.py))

# Tests start hundreds of interpreters, which would each compile the whole source.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test test-slow lint soak bench fuzz reference clean

run: .venv/base
	$(BIN)/flightsw run $(ARGS)

test: .venv/test
	$(BIN)/pytest -n auto --dist worksteal -m "not slow" $(ARGS)

test-slow: .venv/test
	$(BIN)/pytest -n auto --dist worksteal -m slow $(ARGS)

lint: .venv/test .venv/lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

soak: .venv/test
	$(BIN)/pytest -n auto --dist worksteal --timeout 0 tests/soak $(ARGS)

bench: .venv/test .venv/bench .venv/flower/bin/torchrun .venv/released/bin/flightsw
	$(BIN)/pytest --timeout 0 tests/benchmarks $(ARGS)

fuzz: .venv/test .venv/fuzz
	$(BIN)/python tests/fuzz/fuzz.py $(or $(ARGS),600)

reference: .venv/base
	for page in scenario api events; do $(BIN)/flightsw reference $$page > docs/reference/$$page.md || exit; done

clean:
	rm -rf .venv build dist *.egg-info flightsw/*/*.so flightsw/*/*/*.so

$(BIN)/pip:
	$(PYTHON) -m venv .venv

# Flower pins libraries that flightsw needs newer, so it gets an environment of its own.
.venv/flower/bin/torchrun: | $(BIN)/pip
	$(PYTHON) -m venv .venv/flower
	.venv/flower/bin/pip install --quiet "flwr[simulation]" torch==2.13.0

.venv/released/bin/flightsw: | $(BIN)/pip
	$(PYTHON) -m venv .venv/released
	.venv/released/bin/pip install --quiet "git+file://$(CURDIR)@$$(git rev-parse $(RELEASE))"

.venv/base: $(REQUIREMENTS) $(KERNELS) | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/%: $(REQUIREMENTS) $(KERNELS) | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[$*]"
	@touch $@ .venv/base
