# Each target sets up what it needs. Environments are made again when the requirements change.
PYTHON ?= python3
VENV ?= .venv
PEERS ?= .venv-peers
BIN := $(VENV)/bin
comma := ,

# uv installs many times faster than pip, which remains for networks where only pip is set up.
install = { $(1)/bin/python -m pip install --quiet uv && $(1)/bin/uv pip install --quiet --python $(1)/bin/python $(2); } \
	|| $(1)/bin/python -m pip install --quiet $(2)
# Unlike pip, uv leaves no bytecode. Where Python may not write any either, each new process takes seconds longer.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test lint test-peers test-matrix test-lowest test-newest test-firefox bench screenshot docs

run:  ## make run ARGS="my/data --port 8600"
	VENV=$(VENV) $(PYTHON) run.py $(ARGS)

test: $(VENV)/.test
	$(BIN)/python -m pytest -n auto --dist loadgroup $(ARGS)

lint: $(VENV)/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-peers: $(PEERS)/.peers
	$(PEERS)/bin/python -m pytest -m peers $(ARGS)

test-matrix: $(VENV)/.test test-lowest test-newest test-firefox  ## a part: make test-lowest ARGS="tests/formats -n 0"

# Each has a Numba of its own, which would overwrite the others' compiled kernels.
test-lowest test-newest: test-%: .venv-%/.test
	NUMBA_CACHE_DIR=$(CURDIR)/.venv-$*/kernels .venv-$*/bin/python -m pytest -n auto --dist loadgroup $(ARGS)

test-firefox: $(VENV)/.test
	command -v firefox || .ci/install firefox-esr
	$(call install,$(VENV),marionette-driver)
	$(BIN)/python -m pytest -m firefox tests/browser/test_firefox.py

bench: $(VENV)/.test $(PEERS)/.peers
	$(PEERS)/bin/python -m benchmarks.operators
	$(PEERS)/bin/python -m benchmarks.suppression
	$(PEERS)/bin/python -m benchmarks.pipelines
	$(PEERS)/bin/python -m benchmarks.steps
	$(PEERS)/bin/python -m benchmarks.loader_audit
	$(BIN)/python -m benchmarks.outlines
	$(PEERS)/bin/python -m benchmarks.own_pipelines
	$(PEERS)/bin/python -m benchmarks.models
	$(BIN)/python -m benchmarks.resampling
	$(BIN)/python -m benchmarks.doubts
	$(BIN)/python -m benchmarks.kernels
	$(BIN)/python -m benchmarks.gpu_batch
	$(BIN)/python -m benchmarks.indexing --images 59000
	$(BIN)/python -m benchmarks.statistics
	$(BIN)/python -m benchmarks.apply
	$(BIN)/python -m benchmarks.first_start
	$(BIN)/python -m benchmarks.pages
	$(BIN)/python -m benchmarks.visitors
	$(BIN)/python -m benchmarks.classroom
	$(BIN)/python -m benchmarks.memory

docs: $(VENV)/.test
	$(BIN)/python -m docs.write_api

screenshot: $(VENV)/.test
	$(BIN)/python -m benchmarks.screenshot

%/bin/python:
	@$(PYTHON) -c "import sys; sys.exit('augscope needs Python 3.11 or later: make PYTHON=...' if sys.version_info < (3, 11) else 0)"
	$(PYTHON) -m venv $*
.PRECIOUS: %/bin/python

# NVRTC compiles the CUDA kernels with no GPU. The browser tests use the system's Chromium, or else Playwright's,
# or else Debian's where Playwright's cannot be downloaded.
$(VENV)/.test: pyproject.toml requirements.txt | $(BIN)/python
	$(call install,$(VENV),-r requirements.txt)
	extra=$$($(BIN)/python -c "from augscope_ops.devices import cupy_extra; print(cupy_extra() or 'cuda13')"); \
	$(call install,$(VENV),-e ".[test$(comma)$$extra]")
	command -v chromium || command -v chromium-browser || command -v google-chrome || $(BIN)/playwright install chromium \
		|| .ci/install chromium
	.ci/install g++
	touch $@

# The oldest Python with the lowest versions that pyproject.toml allows, and the newest Python with the latest.
.venv-lowest/.test: pyproject.toml
	"$$(.ci/python 3.11)" -m venv --clear $(@D)
	$(@D)/bin/python -m pip install --quiet uv
	$(@D)/bin/uv pip install --quiet --python $(@D)/bin/python --resolution lowest-direct --requirement pyproject.toml \
		--extra cluster --extra detect --extra cuda13
	$(call install,$(@D),-e ".[test]")
	touch $@

.venv-newest/.test: pyproject.toml
	"$$(.ci/python 3.14)" -m venv --clear $(@D)
	$(call install,$(@D),-e ".[test$(comma)cuda13]")
	touch $@

$(PEERS)/.peers: pyproject.toml requirements-peers.txt | $(PEERS)/bin/python
	$(call install,$(PEERS),-r requirements-peers.txt)
	touch $@
