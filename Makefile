PYTHON ?= python3
BIN := .venv/bin
RUN := .venv/run.stamp
DEV := .venv/dev.stamp

.PHONY: help diabetes tutorial test test-all lint manual validate calibrate bench docs wheel

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "make %-10s %s\n", $$1, $$2}' Makefile

diabetes: $(RUN) ## The ridge comparison, into results/diabetes
	@$(BIN)/stanreg diabetes

tutorial: $(RUN) ## Every figure of both texts, into results/tutorial
	@$(BIN)/stanreg tutorial

test: CHOSEN := -m "not slow"
test: $(DEV) ## The tests, on real Stan; ARGS goes to pytest
test-all: $(DEV) ## Also the slow ones: the toolchain, and every family with every prior
test test-all:
	$(BIN)/stanreg setup
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto $(CHOSEN) $(ARGS)

lint: $(DEV) ## Style, types and the direction of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

manual: $(DEV) ## Run the manual's examples, and write their output and figures into its pages
	$(BIN)/python tools/manual.py $(ARGS)

validate: $(RUN) ## Against NIST, posteriordb and R's packages; REFERENCE is the folder that holds them
	@$(BIN)/python benchmarks/validate.py "$(REFERENCE)"

calibrate: $(RUN) ## Simulation-based calibration; ARGS=--help lists the options
	@$(BIN)/python benchmarks/calibrate.py $(ARGS)

bench: $(DEV) ## Speed beside the peers; ARGS=--help lists the options
	@$(BIN)/python benchmarks/speed.py $(if $(REFERENCE),--reference "$(REFERENCE)") $(ARGS)

docs: $(RUN) ## The manual as a site, into results/site
	$(BIN)/python -m pip install -q --disable-pip-version-check -e '.[docs]'
	$(BIN)/mkdocs build

wheel: $(RUN) ## A wheel with every program compiled, into results/wheel
	$(BIN)/python -m pip install -q --disable-pip-version-check -e '.[wheel]'
	rm -rf results/plain-wheel
	$(BIN)/python -m build --wheel --outdir results/plain-wheel
	$(BIN)/python tools/build_wheel.py results/plain-wheel/*.whl results/wheel

$(BIN)/python:
	$(PYTHON) -m venv .venv

$(RUN): pyproject.toml | $(BIN)/python
	@echo "Installing stanreg and its dependencies into .venv" >&2
	@$(BIN)/python -m pip install -q --disable-pip-version-check -e . >&2
	@touch $@

$(DEV): pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q --disable-pip-version-check -e '.[test,lint]'
	@touch $@ $(RUN)
