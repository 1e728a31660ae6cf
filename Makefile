PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
PYTEST := $(BIN)/pytest -n 2 --dist worksteal
DEMO_WHEEL := fixtures/demo-1.0-py3-none-linux_x86_64.whl
LADDER := $(BIN)/python -m fixtures.wireproto.ladder
FORMAT ?= terminal
COUNT ?= 100000
SEED ?= 1
PARSERS ?= pe macho references types go maps lines pdb cuda wasm rewriters containers \
	signs wheel shrink installed index project sdist tuning budgets store limits
CPU_SECONDS ?= 600
GATE_REPORT := build/size-report.md

# Compiling sizeguard anew on each run would slow every test.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-windows quick slow screens lint fuzz fuzz-guided bench bench-history bench-tune accuracy fixtures ladder wheel gate footprint system-packages ladder-packages

demo: $(VENV)/.installed
	@printf '== Why did it grow? (sizeguard diff)\n'
	@$(BIN)/sizeguard diff fixtures/gpu/libgpu-old.so fixtures/gpu/libgpu.so --top 3
	@printf '\n== What would shrink it? (sizeguard advise)\n'
	@$(BIN)/sizeguard advise $(DEMO_WHEEL) --top 1
	@printf '\n== Is it within budget? (sizeguard check)\n'
	@$(BIN)/sizeguard check $(DEMO_WHEEL) --budgets fixtures/demo-budgets.toml

test: $(VENV)/.installed-dev system-packages
	$(PYTEST)

slow: $(VENV)/.installed-dev system-packages
	$(PYTEST) -m slow

test-windows: $(VENV)/.installed-dev
	@bash .ci/install-system-packages windows
	bash .ci/test-windows

quick: $(VENV)/.installed-test
	$(PYTEST) -m "not slow"

screens: $(VENV)/.installed-test
	$(BIN)/pytest --quiet tests/output/test_screens.py --write-screens

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/mypy --strict benchmarks fixtures/wireproto/ladder fixtures/wireproto/python/wireproto
	$(BIN)/lint-imports
	bash .ci/lint-workflows

fuzz: $(VENV)/.installed
	PYTHONPATH=tests $(BIN)/python -m fuzzing --count $(COUNT) --seed $(SEED)

fuzz-guided: $(VENV)/.installed
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[fuzz]'
	status=0; for parser in $(PARSERS); do \
		PYTHONPATH=tests $(BIN)/python -m fuzzing.guided $$parser --seconds $(CPU_SECONDS) || status=1; \
	done; exit $$status

bench: $(VENV)/.installed-dev system-packages
	PYTHONPATH=tests $(BIN)/python -m benchmarks $(TABLES) $(if $(TORCH),--torch $(TORCH))

bench-history: $(VENV)/.installed-dev system-packages wheel
	PYTHONPATH=tests $(BIN)/python -m benchmarks.history build/dist/*.whl

bench-tune: $(VENV)/.installed system-packages
	$(BIN)/python -m benchmarks.tuning $(PROJECTS)

accuracy: $(VENV)/.installed-dev system-packages
	PYTHONPATH=tests $(BIN)/python -m benchmarks.accuracy $(TABLES)

fixtures: $(BIN)/pip system-packages
	$(BIN)/python fixtures/build.py

ladder: $(VENV)/.installed-ladder ladder-packages
	$(LADDER) steps --format $(FORMAT)

wheel: $(VENV)/.installed-ladder ladder-packages
	$(LADDER) wheel

gate: wheel
	@rm -f $(GATE_REPORT)
	$(BIN)/sizeguard check build/dist --debug-file build/ladder/split/maps --summary $(GATE_REPORT)
	$(BIN)/sizeguard check build/ladder/split/unstripped --label twin=unstripped \
		--only wireproto-symbols --summary $(GATE_REPORT)

footprint: $(VENV)/.installed-dev system-packages
	$(LADDER) footprint

ladder-packages:
	@bash .ci/install-system-packages ladder

system-packages:
	@bash .ci/install-system-packages

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else \
	"sizeguard needs Python 3.11 or newer; name one, as in: make PYTHON=python3.12")'
	@$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/pip
	@echo "Installing sizeguard into $(VENV)"
	@$(BIN)/pip install --quiet --quiet --disable-pip-version-check --editable .
	@touch $@

$(VENV)/.installed-ladder: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[ladder]'
	@touch $@ $(VENV)/.installed

$(VENV)/.installed-test: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[test]'
	@: >$@; : >$(VENV)/.installed

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch $@ $(VENV)/.installed $(VENV)/.installed-ladder $(VENV)/.installed-test
