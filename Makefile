# Every target does its own set-up. CONTRIBUTING.md says what each is for.
.PHONY: build demo test lint format sanitize fuzz bench gpu-bundle clean everything check-tools
.NOTPARALLEL:

FUZZ_SECONDS ?= 20
PYTHON := .venv/bin/python
SOURCES = $(shell find include src tests bench examples -name '*.cpp' -o -name '*.c' -o -name '*.h' -o -name '*.hpp')

# Lets a second checkout reuse the first one's compiled objects.
export CCACHE_BASEDIR := $(CURDIR)
export CCACHE_NOHASHDIR := true

build:
	@scripts/setup.sh build
	@cmake --preset release --log-level=WARNING >/dev/null
	@cmake --build build --target wattline

everything: build
	@scripts/setup.sh test
	@cmake --build build

check-tools: build
	@scripts/setup.sh test
	@scripts/setup.sh check

# The CUPTI that came with NVIDIA's headers serves a machine that has only the driver.
demo: build
	@cmake --build build --target demo
	@LD_LIBRARY_PATH="$${LD_LIBRARY_PATH:+$$LD_LIBRARY_PATH:}$(CURDIR)/.cache/nvidia/nvidia/cu13/lib" \
	  build/bin/wattline run -o build/demo.pftrace -- build/examples/demo

test: everything
	ctest --test-dir build --output-on-failure -j2
	$(PYTHON) -m pytest

lint: check-tools
	clang-format-19 --dry-run --Werror $(SOURCES)
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	shellcheck .ci/run scripts/*.sh
	scripts/tidy.sh

format: check-tools
	clang-format-19 -i $(SOURCES)
	.venv/bin/ruff format

sanitize: check-tools
	cmake --preset asan >/dev/null
	cmake --build build/asan
	ctest --test-dir build/asan --output-on-failure -j2
	WATTLINE_BUILD=build/asan $(PYTHON) -m pytest -m sanitized
	cmake --preset tsan >/dev/null
	cmake --build build/tsan --target channel_test collector_test sensors_test
	ctest --test-dir build/tsan --output-on-failure -R '^(channel|collector|sensors)$$'

fuzz: check-tools
	cmake --preset fuzz >/dev/null
	cmake --build build/fuzz --target fuzzers
	scripts/fuzz.sh $(FUZZ_SECONDS)

bench: everything
	$(PYTHON) bench/run.py

gpu-bundle: everything
	scripts/gpu_bundle.sh

clean:
	rm -rf build dist
