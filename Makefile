PYTHON ?= python3
BIN := .venv/bin
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 3 --dist loadgroup --no-loadscope-reorder -rsfE

.PHONY: setup demo test test-slow lint

setup: .venv/.installed .venv/.encoder

# pip adds what torch's build needs to the lock: PyPI's brings CUDA. TORCH_INDEX_URL chooses another build.
.venv/.installed: requirements.lock pyproject.toml
	$(PYTHON) -m venv .venv
ifdef TORCH_INDEX_URL
	$(BIN)/pip install --quiet --index-url '$(TORCH_INDEX_URL)' $(shell grep '^torch==' requirements.lock)
endif
	$(BIN)/pip install --quiet --requirement requirements.lock --editable .
	$(BIN)/pip check
	$(BIN)/python -c 'import warehouse, duckdb, great_expectations, mlflow, numba, prefect, torch'
	touch $@

# Without the hub everything else still works, and the next `make` tries again.
.venv/.encoder: .venv/.installed $(wildcard models/concerns/texts/*/*.txt)
	-$(BIN)/trilha fetch-encoder && touch $@

demo: setup
	$(BIN)/trilha demo

test: setup
	$(PYTEST) -m 'not slow'

test-slow: setup
	$(PYTEST) -m slow

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
