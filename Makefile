PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/pytest -n auto --dist loadgroup

.PHONY: setup demo view test test-ci test-all test-install lint benchmarks figures

setup: .venv/installed
	$(BIN)/dfc setup

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	# The tests read .igb with one file of pyCEPS, whose other parts need NumPy 1.
	$(BIN)/python -m pip install --quiet --no-deps pyceps==1.1.3
	touch $@

CABLE := minimal --shape 256 --dx 0.25 --diffusion 0.1171 --dt 0.0125 --method euler \
	--stimulus amplitude=0.66,start=10,duration=1,region=:5

demo: setup
	$(BIN)/dfc compile $(CABLE) --pipes 2 --out build/demo
	$(BIN)/dfc cosim build/demo --duration 20
	$(BIN)/dfc run build/demo --engine verilator --duration 500 --out build/demo/verilator.npz
	$(BIN)/dfc simulate $(CABLE) --duration 500 --out build/demo/reference.npz
	$(BIN)/python examples/compare_cable.py build/demo/reference.npz build/demo/verilator.npz \
		--dx 0.25 --picture build/demo/wave.png
	@echo "The report is $(CURDIR)/build/demo/report.html"

view: .venv/installed
	$(BIN)/dfc view

test: setup
	$(PYTEST)

# The slow tests that CI runs too.
test-ci: setup
	$(PYTEST) -m ci

test-all: setup
	$(PYTEST) -m ''

# FROM=git installs from this repository's URL instead.
FROM ?= wheel
test-install:
	PYTHON='$(PYTHON)' .ci/install $(FROM)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# ONLY='stencils growth' runs those alone.
benchmarks: setup
	$(BIN)/python benchmarks/run_all.py $(ONLY)

# Writes the saved figures, the listings and the picture of the layers into the manual.
figures: .venv/installed
	$(BIN)/python benchmarks/figures.py
