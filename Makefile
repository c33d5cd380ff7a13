PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: install install-gpu demo test lint sweep verify reference

install: $(INSTALLED)

.venv/pyvenv.cfg: .python-version
	$(PYTHON) -m venv --clear .venv

$(INSTALLED): .venv/pyvenv.cfg requirements.lock pyproject.toml
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/python -m uv pip install --quiet --python $(BIN)/python --compile-bytecode -r requirements.lock -e .
	touch $@

install-gpu: $(INSTALLED)
	$(BIN)/python -m uv pip install --python $(BIN)/python --compile-bytecode -r requirements-gpu.lock

demo: $(INSTALLED)
	$(BIN)/adaptive-hf run demo

lint: $(INSTALLED)
	$(BIN)/python -m ruff check .
	$(BIN)/python -m ruff format --check .
	$(BIN)/python -m mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/snakefmt --check Snakefile workflow

test: lint
	$(BIN)/python -m pytest -n 2 --dist loadfile

# Every Keras layer, loss and optimizer, of which `test` takes a sample.
sweep: $(INSTALLED)
	$(BIN)/python -m pytest -n 2 -m "" tests/optim/sweeps

verify: $(INSTALLED)
	$(BIN)/python -m snakemake --cores all verify

# Reruns what has changed, and replaces the committed results.
reference: $(INSTALLED)
	$(BIN)/python -m snakemake --cores all reference
