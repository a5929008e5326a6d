# Each target first sets up .venv, which needs only Python 3.10 or later.
PYTHON ?= python3
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)

# With a folder that `make wheels` has filled, gpu-check installs from there and needs no network.
WHEELS ?= wheels
CHECK_ENV := $(if $(wildcard $(WHEELS)/*.whl),.venv-offline,.venv)
SITE_FOLDERS := import site; print(*site.getsitepackages(), sep="\n")

.PHONY: run test test-slow test-jit lint docs bench gpu-check wheels

run: .venv/installed
	$(BIN)/sweeper run $(ARGS)

test: .venv/installed-test
	$(BIN)/pytest -q -n auto -m "not slow and not jit" $(ARGS)

test-slow: .venv/installed-test
	$(BIN)/pytest -q -n 2 --dist loadfile -m "slow and not jit" $(ARGS)

# These packages are large and bring parts of CUDA along, so the other tests are kept from seeing them.
test-jit: .venv-jit/installed
	PATH="$(CURDIR)/.venv-jit/bin:$$PATH" .venv-jit/bin/pytest -q -n 2 -m jit $(ARGS)

lint: .venv/installed-test .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --platform win32
	$(BIN)/lint-imports

docs: .venv/installed
	$(BIN)/python -m tests.manual $(ARGS)

bench: .venv/installed-bench
	$(BIN)/python -m benchmarks $(ARGS)

gpu-check: $(CHECK_ENV)/installed
	$(CHECK_ENV)/bin/python -m tests.gpu_check $(ARGS)

wheels:
	$(PYTHON) -m pip wheel --quiet --disable-pip-version-check --wheel-dir "$(WHEELS)" . editables hatchling pip
	rm "$(WHEELS)"/cuda_sweeper-*.whl

# It sees the packages that PYTHON has, even if that is in an environment itself, so their wheels may be left out.
.venv-offline/installed: pyproject.toml
	$(PYTHON) -m venv --without-pip .venv-offline
	$(PYTHON) -c '$(SITE_FOLDERS)' > "$$(.venv-offline/bin/python -c '$(SITE_FOLDERS)' | head -1)/outer.pth"
	PYTHONPATH="$(abspath $(wildcard $(WHEELS)/pip-*.whl))" .venv-offline/bin/python -m pip install --quiet \
		--disable-pip-version-check --no-index --find-links "$(WHEELS)" --editable .
	touch $@

.venv/installed: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	touch $@

.venv/installed-%: .venv/installed
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[$*]"
	touch $@

.venv-jit/installed: pyproject.toml
	test -x .venv-jit/bin/python || $(PYTHON) -m venv .venv-jit
	.venv-jit/bin/python -m pip install --quiet --disable-pip-version-check --editable ".[test-jit]"
	touch $@
