PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
CUDA_SOURCES = $(shell find cuda_src -name '*.cu' -o -name '*.cuh')

.PHONY: env bench test sanitize lint format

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
	$(BIN)/pytest $(ARGS)

sanitize: env
	$(BIN)/python -m tests.sanitize $(ARGS)

lint: env
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/clang-format --dry-run --Werror $(CUDA_SOURCES)

format: env
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .
	$(BIN)/clang-format -i $(CUDA_SOURCES)
