PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin

.PHONY: demo test lint docs check-wheel

demo: $(VENV)/.package
	$(BIN)/python -m smitest.demo

test: $(VENV)/.test
	$(BIN)/python -m pytest

lint: $(VENV)/.test $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: $(VENV)/.test $(VENV)/.docs
	$(BIN)/sphinx-build -W --keep-going -q docs docs/_build

# Build the wheel, and run it outside the checkout on the oldest dependencies and light extras.
check-wheel: $(VENV)/.lint
	set -e; scratch=$$(mktemp -d); trap 'rm -rf "$$scratch"' EXIT; \
	$(BIN)/python -m build --outdir "$$scratch" > "$$scratch/log"; \
	oldest=$$(sed -n '/^dependencies/,/^]/p; /^sklearn =/p; /^causal =/p' pyproject.toml \
		| sed -n 's/^[^"]*"\([a-z-]*\)>=\([0-9.]*\).*/\1==\2/p'); \
	cd "$$scratch"; $(BIN)/python -m venv env; env/bin/pip install -q *.whl $$oldest; \
	env/bin/python -m smitest.demo; env/bin/python "$(CURDIR)/tests/wheel_check.py"

$(VENV)/.package: pyproject.toml setup.cfg
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q -e .
	touch $@

$(VENV)/.test: $(VENV)/.package
	$(BIN)/pip install -q torch==2.13.0 -e ".[test]"
	touch $@

$(VENV)/.lint $(VENV)/.docs $(VENV)/.benchmarks: $(VENV)/.%: $(VENV)/.package
	$(BIN)/pip install -q -e ".[$*]"
	touch $@

# make benchmark-speed runs benchmarks/speed.py, and so on.
benchmark-%: $(VENV)/.benchmarks
	$(BIN)/python benchmarks/$*.py
