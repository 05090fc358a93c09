PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
NEWEST := .venv-newest/bin
PARALLEL := $(BIN)/pytest --numprocesses=auto --dist=worksteal
TEST_TOOLS := pytest-benchmark pytest-xdist nvidia-ml-py hypothesis
COMPILE_TESTS := $(patsubst %,tests/offline/test_%.py,compiled_stages dispatch fallback triton_launcher triton_clusters)
CUDA_SOURCES = $(shell find cuda_src -name '*.cu' -o -name '*.cuh')
PUBLISHED = $(sort $(wildcard results/*/published.json results/*/survey*.json results/*/sweep.jsonl))

.PHONY: env bench test test-all test-newest test-cuda12 sanitize published-report docs lint format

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

test-newest:
	PYTHON=$(PYTHON) tests/clean_install.sh .venv-newest --requirement requirements-newest.txt
	$(NEWEST)/pip install $(TEST_TOOLS)
	$(NEWEST)/pytest --numprocesses=auto --dist=worksteal tests/api $(COMPILE_TESTS) $(ARGS)

# The last torch on PyPI that is built for CUDA 12, and then the oldest NVRTC that a supported
# torch brings, which predates Blackwell.
test-cuda12:
	PYTHON=$(PYTHON) tests/clean_install.sh .venv-cuda12 torch==2.10.0
	.venv-cuda12/bin/pip install $(TEST_TOOLS)
	.venv-cuda12/bin/pytest --numprocesses=auto -m 'not exhaustive' tests/api $(COMPILE_TESTS) $(ARGS)
	.venv-cuda12/bin/pip install --no-warn-conflicts 'nvidia-cuda-nvrtc-cu12==12.6.*'
	.venv-cuda12/bin/pytest --numprocesses=auto -k 'not (triton or sm_100 or sm_120)' \
		$(COMPILE_TESTS) $(ARGS)

sanitize: env
	$(BIN)/python -m tests.sanitize $(ARGS)

published-report: env
	$(BIN)/gemm-suite report $(PUBLISHED) --out results/report

docs: env
	$(BIN)/python -m docs.tools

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
