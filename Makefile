PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
NEWEST := .venv-newest/bin
PARALLEL := $(BIN)/pytest --numprocesses=auto --dist=worksteal
CUDA_SOURCES = $(shell find cuda_src -name '*.cu' -o -name '*.cuh')
PUBLISHED = $(sort $(wildcard results/*/published.json results/*/survey.json results/*/sweep.jsonl))

.PHONY: env bench test test-all test-newest sanitize published-report lint format

env: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
		"Python 3.11 or later is needed: try make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --constraint constraints.txt --editable '.[dev]'
	touch $@

bench: env
	$(BIN)/pytest --benchmark-only $(ARGS)

test: env
	$(PARALLEL) -m 'not exhaustive' $(ARGS)

test-all: env
	$(PARALLEL) $(ARGS)

# torch goes in first and brings its own Triton. Asked for both, pip may settle for an older torch.
test-newest:
	$(PYTHON) -m venv .venv-newest
	$(NEWEST)/python -m pip install --upgrade torch
	$(NEWEST)/python -m pip install --editable . pytest-benchmark pytest-xdist nvidia-ml-py hypothesis
	$(NEWEST)/pytest --numprocesses=auto tests/api tests/offline/test_dispatch.py $(ARGS)

sanitize: env
	$(BIN)/python -m tests.sanitize $(ARGS)

published-report: env
	$(BIN)/gemm-suite report $(PUBLISHED) --out results/report

lint: env
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/clang-format --dry-run --Werror $(CUDA_SOURCES)

format: env
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .
	$(BIN)/clang-format -i $(CUDA_SOURCES)
