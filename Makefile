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

# Deep enough for split-K and stream-K to share tiles, and wide enough for the largest tiles.
SIZES_deep := 136 264 1040
SIZES_wide := 1160 2064 80

sanitize: $(foreach tool,memcheck racecheck synccheck,sanitize-$(tool)-deep sanitize-$(tool)-wide)

# Without torch's cache, every tensor has bounds of its own. API errors are left out because
# cuda-python probes the driver for functions that it may lack.
sanitize-%: env
	PYTORCH_NO_CUDA_MEMORY_CACHING=1 compute-sanitizer --tool $(word 1,$(subst -, ,$*)) \
		--error-exitcode 1 --report-api-errors no \
		$(BIN)/python -m tests.launch_each $(SIZES_$(word 2,$(subst -, ,$*))) $(ARGS)

lint: env
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/clang-format --dry-run --Werror $(CUDA_SOURCES)

format: env
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .
	$(BIN)/clang-format -i $(CUDA_SOURCES)
