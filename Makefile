# The front door. CMake does the building; scripts/setup.sh first installs whatever is missing.

PREFIX ?= /usr/local
JOBS ?= $(shell nproc)
FUZZ_SECONDS ?= 1200
PYTHON := build/venv/bin/python

.PHONY: all demo test sanitize fuzz lint format conformance piglit frameworks bench accuracy install package wheel clean

all:
	@scripts/setup.sh build
	@test -f build/build.ninja || cmake --preset default
	@cmake --build build --parallel $(JOBS) --target warpglass

demo: all
	@build/bin/warpglass demo

test: all
	@scripts/setup.sh test
	cmake --build build --parallel $(JOBS)
	ctest --test-dir build --parallel $(JOBS) --output-on-failure
	$(PYTHON) -m pytest --numprocesses $(JOBS)

sanitize: all
	for preset in asan tsan; do \
	  cmake --preset $$preset && \
	  cmake --build build-$$preset --parallel $(JOBS) --target unit_tests && \
	  ctest --test-dir build-$$preset --parallel $(JOBS) --output-on-failure || exit; \
	done

# An input that crashes is left in build-fuzz.
fuzz:
	@scripts/setup.sh build
	@scripts/setup.sh fuzz
	cmake --preset fuzz
	cmake --build build-fuzz --parallel $(JOBS) --target fuzzers
	cd build-fuzz && for name in ptx fat_binary; do \
	  tests/$${name}_fuzzer -max_total_time=$(FUZZ_SECONDS) -max_len=16384 -timeout=10 samples/$$name || exit; \
	done

lint: all
	@scripts/setup.sh lint
	$(PYTHON) scripts/lint.py

format:
	@scripts/setup.sh lint
	$(PYTHON) scripts/lint.py --fix

conformance: all
	build/bin/warpglass run --engine native python3 tests/exec/conformance/compare.py --native

piglit: all
	@scripts/setup.sh bench
	$(PYTHON) tests/opencl/piglit.py

frameworks: all
	@scripts/setup.sh test
	@scripts/setup.sh lint
	scripts/get-frameworks.sh build/frameworks
	$(PYTHON) -m pytest tests/frameworks

bench: all
	@scripts/setup.sh bench
	$(PYTHON) bench/run.py

accuracy: all
	@scripts/setup.sh test
	$(PYTHON) workloads/accuracy.py

install: all
	cmake --install build --prefix "$(PREFIX)"

wheel:
	@scripts/setup.sh build
	@scripts/setup.sh wheel
	$(PYTHON) scripts/make_wheel.py

# The tarball comes with the wheel.
package: all wheel
	cpack --config build/CPackConfig.cmake -B build/packages

clean:
	rm -rf build build-asan build-tsan build-fuzz
