PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PYTHONS ?= python3.10 python3.15
SEEDS ?= 1 2 3
FUZZ_SECONDS ?= 600
PARALLEL ?= --numprocesses logical --dist worksteal
BUILD := pyproject.toml setup.py sse_core/_speedups.c
INSTALL := -m pip install --quiet --disable-pip-version-check

.PHONY: demo chat test lint docs live chaos fuzz fuzz-twins pythons oldest wasm npm bench

$(VENV)/.dev: $(BUILD)
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python $(INSTALL) --editable '.[dev]'
	touch $@

$(VENV)/.demo: $(BUILD)
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python $(INSTALL) --editable '.[all]' fastapi uvicorn
	touch $@

$(VENV)/.docs: $(BUILD)
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python $(INSTALL) --editable '.[docs]'
	touch $@

$(VENV)/.bench: $(VENV)/.dev benchmarks/requirements.txt
	$(BIN)/python $(INSTALL) -r benchmarks/requirements.txt
	touch $@

demo: $(VENV)/.demo
	$(BIN)/python examples/demo.py

# make chat [ARGS="--base-url URL --model NAME --redis URL"]
chat: $(VENV)/.demo
	$(BIN)/python examples/chat.py $(ARGS)

test: $(VENV)/.dev
	$(BIN)/pytest $(PARALLEL)
	SSE_CORE_NO_EXTENSIONS=1 $(BIN)/pytest -q $(PARALLEL) tests/test_parser.py tests/test_properties.py \
		tests/test_streams.py

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict sse_core examples

docs: $(VENV)/.docs
	$(BIN)/mkdocs build --strict

# make live URL=http://127.0.0.1:8080/v1 MODEL=name [TOOL_REQUEST=request.json]
live: $(VENV)/.dev
	LIVE_URL='$(URL)' LIVE_MODEL='$(MODEL)' LIVE_TOOL_REQUEST='$(TOOL_REQUEST)' \
		$(BIN)/pytest -v tests/live.py

# Needs redis-server.
chaos: $(VENV)/.dev
	for seed in $(SEEDS); do $(BIN)/python tests/chaos.py $$seed || exit; done

fuzz: $(VENV)/.dev
	end=$$(($$(date +%s) + $(FUZZ_SECONDS))); while [ $$(date +%s) -lt $$end ]; do \
		$(BIN)/pytest -q --timeout 0 --hypothesis-profile fuzz tests/test_properties.py \
			tests/test_partial_json.py tests/test_encoder.py || exit; done

# Needs gcc. The framing layer is copied, so that the sanitized build serves nothing else.
fuzz-twins:
	rm -rf build/sanitized && mkdir -p build/sanitized/sse_core
	cp sse_core/_*.py build/sanitized/sse_core
	gcc -shared -fPIC -g -O1 -Wall -Werror -fsanitize=address,undefined -fno-sanitize-recover=all \
		-I"$$($(PYTHON) -c 'import sysconfig; print(sysconfig.get_path("include"))')" \
		sse_core/_speedups.c -o build/sanitized/sse_core/_speedups.so
	LD_PRELOAD="$$(gcc -print-file-name=libasan.so)" ASAN_OPTIONS=detect_leaks=0 \
		PYTHONMALLOC=malloc PYTHONPATH=build/sanitized $(PYTHON) tests/twins.py $(FUZZ_SECONDS)

pythons:
	for python in $(PYTHONS); do \
		$(MAKE) test PYTHON=$$python VENV=.venv-$$(basename $$python) || exit; done

# Every lower bound in pyproject.toml becomes a pin. The providers' SDKs need newer clients, so the
# tests that use them skip. Old clients' own deprecation warnings are not ours to mend.
oldest:
	$(PYTHON) -m venv .venv-oldest
	grep -oE '"[a-z0-9-]+>=[0-9.]+' pyproject.toml | grep -v setuptools | sed 's/"//; s/>=/==/' \
		> .venv-oldest/pins.txt
	.venv-oldest/bin/python $(INSTALL) --constraint .venv-oldest/pins.txt --editable '.[test]'
	.venv-oldest/bin/pytest $(PARALLEL) -W ignore::DeprecationWarning

# Needs Node.js. The wheel's platform must be that of the Pyodide release.
wasm: $(VENV)/.demo
	npm install --silent --no-save --prefix build/wasm pyodide@314.0.8
	$(BIN)/python $(INSTALL) --upgrade --target build/wasm/site --only-binary :all: \
		--python-version 3.14 --platform pyemscripten_2026_0_wasm32 msgspec
	node tests/wasm/run.mjs

# Needs Node.js 20 or later.
npm: $(VENV)/.dev
	mkdir -p build/npm && cp tests/npm/* build/npm
	npm install --silent --ignore-scripts --prefix build/npm
	$(BIN)/pytest -q $(PARALLEL) tests/npm_clients.py tests/npm_conversations.py

bench: $(VENV)/.bench
	$(BIN)/python benchmarks/run.py $(ARGS)
