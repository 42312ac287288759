PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint live bench

$(VENV)/.dev: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@

$(VENV)/.demo: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[all]'
	touch $@

$(VENV)/.bench: $(VENV)/.dev benchmarks/requirements.txt
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -r benchmarks/requirements.txt
	touch $@

demo: $(VENV)/.demo
	$(BIN)/python examples/demo.py

test: $(VENV)/.dev
	$(BIN)/pytest

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict sse_core transports

# make live URL=http://127.0.0.1:8080/v1 MODEL=name [TOOL_REQUEST=request.json]
live: $(VENV)/.dev
	LIVE_URL='$(URL)' LIVE_MODEL='$(MODEL)' LIVE_TOOL_REQUEST='$(TOOL_REQUEST)' \
		$(BIN)/pytest -v tests/live.py

bench: $(VENV)/.bench
	$(BIN)/python benchmarks/run.py $(ARGS)
