PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: install install-gpu demo test lint verify reference

install: $(INSTALLED)

$(INSTALLED): requirements.lock pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/python -m uv pip install --quiet --python $(BIN)/python --compile-bytecode -r requirements.lock -e .
	touch $@

install-gpu: $(INSTALLED)
	$(BIN)/python -m uv pip install --python $(BIN)/python --compile-bytecode -r requirements-gpu.lock

demo: $(INSTALLED)
	$(BIN)/python -m snakemake --cores all demo
	@echo "The report is results/demo/report.html"

lint: $(INSTALLED)
	$(BIN)/python -m ruff check .
	$(BIN)/python -m ruff format --check .
	$(BIN)/python -m mypy
	$(BIN)/snakefmt --check Snakefile workflow

test: lint
	$(BIN)/python -m pytest -n 2 --dist loadfile

verify: $(INSTALLED)
	$(BIN)/python -m snakemake --cores all verify

# Replace the committed results by the current code's, for every study that has been tuned.
TUNED := $(filter paper race sensitivity architectures,$(basename $(notdir $(wildcard config/tuned/*.csv))))

reference: $(INSTALLED)
	$(BIN)/python -m snakemake --cores all $(TUNED) lecture \
		$(patsubst %,results/opening/%.csv,mnist_demo mnist cifar10 cifar100)
	cp results/paper/*.csv results/paper/study.json report/reference/
	for part in $(filter-out paper,$(TUNED)) lecture opening; do \
		mkdir -p report/reference/$$part; \
		find results/$$part -maxdepth 1 \( -name '*.csv' -o -name study.json \) -exec cp {} report/reference/$$part \; ; \
	done
	$(BIN)/python -m snakemake --cores all figures
	cp results/reference/report.pdf results/reference/figures/loss.png report/reference/
