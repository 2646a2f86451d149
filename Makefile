# A thin front to CMake. Every target first installs the packages that it needs and the host lacks.
#
#   make [LLVM=19 | LLVM=/prefix | LLVM=none] [BUILD=folder] [PREFIX=/usr/local] [CMAKE_FLAGS=...]
BUILD ?= build
PREFIX ?= /usr/local
VENV ?= .venv
JOBS ?= $(shell nproc)
PEER ?= $(HOME)/.cache/optfleet/peer

LLVM_PACKAGES = $(if $(filter none,$(LLVM))$(findstring /,$(LLVM)),--no-llvm,$(LLVM:%=--llvm %))
LLVM_FLAGS = $(if $(filter none,$(LLVM)),-DOPTFLEET_WORKER=OFF,$(LLVM:%=-DOPTFLEET_LLVM=%))
PRODUCT = optfleet optfleet_shared optfleet_static $(if $(filter none,$(LLVM)),,optfleet-worker)
PIP = $(VENV)/bin/python -m pip install --quiet --disable-pip-version-check --no-compile
EDITABLE = --no-build-isolation -Cbuild-dir=build/python -e
PYTEST = OPTFLEET_BUILD=$(abspath $(BUILD)) $(VENV)/bin/python -m pytest $(PYTEST_FLAGS)

.PHONY: all archive configure demo install test test-c test-e2e test-llvms test-python test-tools
.PHONY: bench-peer docs lint lint-c lint-python format clean
.NOTPARALLEL:

all: configure
	cmake --build $(BUILD) --target $(PRODUCT)

configure:
	@deploy/install-deps.sh $(LLVM_PACKAGES)
	@cmake -S . -B $(BUILD) -G Ninja --log-level=WARNING -DCMAKE_INSTALL_PREFIX=$(PREFIX) \
	    $(LLVM_FLAGS) $(CMAKE_FLAGS)

demo: all
	$(BUILD)/bin/optfleet search builtin-v0/sort --budget 10s \
	    --log $(BUILD)/demo.db -o $(BUILD)/demo.bc

install: all
	cmake --install $(BUILD) --strip

# CLANG=none leaves the compiler out.
archive: all
	@deploy/archive/make.sh $(BUILD) dist $(if $(filter none,$(CLANG)),--no-clang)

test: test-c test-e2e test-python

test-tools: configure
	@deploy/install-deps.sh $(LLVM_PACKAGES) --test

test-c: test-tools
	cmake --build $(BUILD)
	ctest --test-dir $(BUILD) --output-on-failure -j $(JOBS) $(CTEST_FLAGS)

$(VENV)/.ready: pyproject.toml | test-tools
	python3 -m venv $(VENV)
	$(PIP) 'pip>=23.1' scikit-build-core
	$(PIP) $(EDITABLE) '.[dev]'
	touch $@

test-e2e: all $(VENV)/.ready
	cmake --build $(BUILD) --target fleet-load
	$(PYTEST) tests/e2e

test-python: $(VENV)/.ready
	$(PIP) --no-deps $(EDITABLE) .
	$(PYTEST) tests/python

# LLVMS="20 21" picks some.
test-llvms:
	@.ci/test-llvms $(BUILD) $(LLVMS)

bench-peer: $(VENV)/.ready
	deploy/install-peer.sh $(PEER)
	$(PIP) --no-deps $(EDITABLE) .
	$(VENV)/bin/python -m optfleet.bench peer $(PEER) --outdir $(BUILD)/bench $(BENCH_FLAGS)

# The site's tools have an environment of their own, which needs neither PyTorch nor the package.
$(BUILD)/docs-venv/.ready: pyproject.toml | test-tools
	python3 -m venv $(@D)
	python3 -c 'import sys, tomllib; project = tomllib.load(sys.stdin.buffer)["project"]; \
	    print(*project["optional-dependencies"]["docs"])' <pyproject.toml | \
	    xargs $(@D)/bin/pip install --quiet --disable-pip-version-check --no-compile
	touch $@

docs: all $(BUILD)/docs-venv/.ready
	OPTFLEET_BUILD=$(abspath $(BUILD)) $(BUILD)/docs-venv/bin/mkdocs build -d $(abspath $(BUILD))/site

lint: lint-c lint-python

lint-c: configure
	@deploy/install-deps.sh $(LLVM_PACKAGES) --test --lint
	.ci/lint c $(BUILD)

lint-python: $(VENV)/.ready
	.ci/lint python $(VENV)

format: $(VENV)/.ready
	clang-format-22 -i $$(git ls-files '*.c' '*.h')
	$(VENV)/bin/ruff format

clean:
	rm -rf $(BUILD)
