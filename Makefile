PYTHON ?= python3
MLSERVER_PYTHON ?= python3.12
BIN := .venv/bin

.PHONY: run test lowest check install lock openapi bench vendor

run: install
	$(BIN)/gdserve serve $(ARGS)

test: install
	$(BIN)/pytest -n 3 --dist loadfile $(ARGS)

# Each dependency at its lower bound, with the tests that lean on the libraries most.
LOWEST_TESTS := $(addprefix tests/gdserve/,reading cli api/test_records.py api/test_never_stuck.py jobs/test_webhooks.py \
	jobs/test_nightly.py models/test_exports.py models/test_thresholds.py) tests/gdcore/test_fit.py tests/gdcore/test_sklearn.py

lowest: .lowest/installed
	NUMBA_CACHE_DIR=$(CURDIR)/.lowest/kernels .lowest/bin/pytest -n 3 --dist loadfile $(LOWEST_TESTS) $(ARGS)

.lowest/installed: pyproject.toml
	$(PYTHON) -m venv --clear .lowest
	grep -oE '"[a-z][^"]*>=[0-9.]+' pyproject.toml | sed -E 's/"|\[.*\]//g; s/>=/==/' > .lowest/constraints.txt
	.lowest/bin/python -m pip install --quiet --constraint .lowest/constraints.txt -e '.[dask,sklearn,dev]'
	NUMBA_CACHE_DIR=$(CURDIR)/.lowest/kernels .lowest/bin/gdserve compile
	touch $@

check: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/gdserve openapi | diff -q - openapi/openapi.json || { echo "Run make openapi."; exit 1; }

install: .venv/installed

.venv/installed: requirements.lock pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --no-deps -r requirements.lock -e .
	$(BIN)/python -m compileall -q gdcore service
	$(BIN)/gdserve compile
	touch $@

openapi: install
	$(BIN)/gdserve openapi > openapi/openapi.json

# Needs uv. The lock holds names and versions only, for every platform and for Python 3.14 and later.
lock:
	uv pip compile --quiet --universal --upgrade --python-version 3.14 --all-extras --no-header --no-annotate \
		pyproject.toml -o requirements.lock

# The peers live apart from the product's dependencies. H2O needs java, the load tests wrk, and MLServer an older Python.
bench: .peers/installed
	.peers/main/bin/python -m bench $(ARGS)

.peers/installed: requirements.lock bench/peers.txt bench/mlserver.txt
	$(PYTHON) -m venv .peers/main
	$(MLSERVER_PYTHON) -m venv .peers/mlserver
	.peers/main/bin/python -m pip install --quiet -r requirements.lock -r bench/peers.txt -e .
	.peers/mlserver/bin/python -m pip install --quiet -r bench/mlserver.txt
	touch $@

# The page's libraries, as their makers publish them. Needs npm.
WEB_LIBRARIES := preact@11.3.0 htm@3.1.1 uplot@1.6.32
vendor: FROM := .tools/web/node_modules
vendor: TO := service/gdserve/web/vendor
vendor:
	npm install --silent --no-save --prefix .tools/web $(WEB_LIBRARIES)
	sed '/^\/\/# sourceMappingURL/d' $(FROM)/preact/dist/preact.mjs > $(TO)/preact.js
	sed '/^\/\/# sourceMappingURL/d; s|from"preact"|from"./preact.js"|' $(FROM)/preact/hooks/dist/hooks.mjs > $(TO)/hooks.js
	cp $(FROM)/htm/dist/htm.module.js $(TO)/htm.js
	{ cat $(FROM)/uplot/dist/uPlot.iife.min.js; echo 'export default uPlot;'; } > $(TO)/uplot.js
	cp $(FROM)/uplot/dist/uPlot.min.css $(TO)/uplot.css
	for name in preact htm uplot; do cp $(FROM)/$$name/LICENSE $(TO)/LICENSE-$$name.txt; done
