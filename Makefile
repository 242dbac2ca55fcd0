# Every target does its own set-up. CONTRIBUTING.md says what each is for.
.PHONY: build demo test test-packages test-frameworks lint format sanitize fuzz bench gpu-bundle
.PHONY: test-vllm test-deploy wheel wheels sdist abi-baseline clean
.PHONY: configure everything benchmarks check-tools package-tools bench-peers sanitized-builds
.DEFAULT_GOAL := build
.NOTPARALLEL:

# The tests start Python thousands of times.
unexport PYTHONDONTWRITEBYTECODE

FUZZ_SECONDS ?= 20
UNSANITIZED_TESTS ?=
PYTHON := .venv/bin/python
THREADED_TESTS := api api_devices api_serving api_telemetry channel collector sensors
PRINT_SITE := import sysconfig; print(sysconfig.get_path("purelib"))
SOURCES = $(shell find include python src tests bench examples -name '*.cpp' -o -name '*.c' -o -name '*.h' -o -name '*.hpp')

configure:
	@scripts/setup.sh build
	@cmake --preset release --log-level=WARNING >/dev/null

# The path is relative, so that it holds when the checkout moves.
build: configure
	@cmake --build build --target wattline wattline_python
	@echo ../../../../build/python >"$$($(PYTHON) -c '$(PRINT_SITE)')/wattline.pth"

everything: build
	@scripts/setup.sh test
	@cmake --build build

check-tools: configure
	@scripts/setup.sh test
	@scripts/setup.sh check

package-tools:
	@scripts/setup.sh build
	@scripts/setup.sh package

# The CUPTI that came with NVIDIA's headers serves a machine that has only the driver.
demo: configure
	@cmake --build build --target wattline demo
	@LD_LIBRARY_PATH="$${LD_LIBRARY_PATH:+$$LD_LIBRARY_PATH:}$(CURDIR)/.cache/nvidia/nvidia/cu13/lib" \
	  build/bin/wattline run -o build/demo.pftrace -- build/examples/demo

test: everything
	ctest --test-dir build --output-on-failure -j2
	$(PYTHON) -m pytest

test-packages: everything wheel sdist
	$(PYTHON) -m pytest -m packages

test-frameworks: everything
	@scripts/setup.sh frameworks
	.cache/frameworks/bin/python -m pytest tests/test_python_frameworks.py tests/test_python_generate*.py \
	  tests/test_batching_example.py tests/test_torch_distributed.py tests/test_nccl.py

test-vllm: everything
	@scripts/setup.sh vllm
	.cache/vllm/bin/python -m pytest tests/test_vllm_*.py

test-deploy: everything
	@scripts/setup.sh deploy
	$(PYTHON) -m pytest -m deploy

wheel: package-tools
	scripts/wheels.sh 3

wheels: package-tools
	scripts/wheels.sh 3.10 3.11 3.12 3.13

sdist: package-tools
	.venv/bin/pyproject-build --sdist

abi-baseline: build
	@scripts/setup.sh test
	$(PYTHON) scripts/abi.py --update

lint: check-tools
	@clang-format-19 --dry-run --Werror $(SOURCES)
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	shellcheck .ci/run scripts/*.sh deploy/slurm/*.sbatch
	scripts/tidy.sh

format: check-tools
	@clang-format-19 -i $(SOURCES)
	.venv/bin/ruff format

sanitized-builds: check-tools
	cmake --preset asan -DWATTLINE_TESTS_LEFT_OUT='$(UNSANITIZED_TESTS)' >/dev/null
	cmake --build build/asan
	cmake --preset tsan >/dev/null
	cmake --build build/tsan --target $(THREADED_TESTS:=_test)

sanitize: sanitized-builds
	ctest --test-dir build/asan --output-on-failure -j2
	WATTLINE_BUILD=build/asan $(PYTHON) -m pytest -m sanitized
	ctest --test-dir build/tsan --output-on-failure -j2 -R "^($$(echo $(THREADED_TESTS) | tr ' ' '|'))$$"

fuzz: check-tools
	cmake --preset asan >/dev/null
	cmake --build build/asan --target fuzzers
	scripts/fuzz.sh $(FUZZ_SECONDS)

benchmarks: everything
	@cmake --build build --target benchmarks

bench: bench-peers benchmarks
	$(PYTHON) bench/run.py

bench-peers:
	@scripts/setup.sh build
	@scripts/setup.sh bench

gpu-bundle: benchmarks package-tools
	scripts/gpu_bundle.sh

clean:
	rm -rf build build-wheel dist
