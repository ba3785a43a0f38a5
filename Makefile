VENV := .venv
BIN := $(VENV)/bin
PYTHON ?= python3
FUZZ_SECONDS ?= 10
# Fewer runs of the property test, for the builds in which it is slow.
FEW_SEEDS := TILEMEM_SEEDS=0..40
SOURCES := Cargo.lock pyproject.toml $(wildcard Cargo.toml */Cargo.toml) \
	$(shell find core/src host/src pybind/src -name '*.rs')

.PHONY: test-loom test-asan test-32-bit fuzz lint-fuzz test-free-threaded test-package
.PHONY: d3d12 test-d3d12 test-windows
.PHONY: demo test lint stub bench test-wgpu test-cpus firmware lint-firmware firmware-costs emulators

demo: $(VENV)/built
	$(BIN)/tilemem stream

test: $(VENV)/built
	cargo test --locked -p tilemem -p tilemem-host -p tilemem-d3d12 --features tilemem/debug
	$(BIN)/pytest -q

lint: $(VENV)/built
	.ci/layers
	cargo fmt --all --check
	cargo fmt --check --manifest-path examples/gpu-allocator/Cargo.toml
	cargo clippy --locked --workspace --all-targets -- -D warnings
	cargo clippy --locked -p tilemem -- -D warnings
	RUSTDOCFLAGS="-D warnings" cargo doc --locked --no-deps -p tilemem -p tilemem-host --features tilemem/debug
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest tilemem._native
	$(BIN)/python pybind/stub_docstrings.py --check

stub: $(VENV)/built
	$(BIN)/python pybind/stub_docstrings.py

bench: $(VENV)/built
	benches/run
	$(BIN)/python benches/python.py
	$(BIN)/python benches/textures.py
	$(BIN)/python benches/residency.py

test-cpus: emulators
	.ci/cpus

test-wgpu:
	.ci/wgpu

test-loom:
	RUSTFLAGS="--cfg loom" cargo test --locked -p tilemem --test loom --target-dir target/loom

# Leaks are found by the device's statistics instead: some tests lend it storage for good.
test-asan:
	$(FEW_SEEDS) RUSTC_BOOTSTRAP=1 RUSTFLAGS=-Zsanitizer=address ASAN_OPTIONS=detect_leaks=0 \
		cargo test --locked -p tilemem -p tilemem-host --features tilemem/debug --tests \
		--target host-tuple --target-dir target/asan -- --skip churn

# Narrow page-table entries and 32-bit addresses, as in firmware, on an x86 machine.
test-32-bit:
	$(FEW_SEEDS) CARGO_TARGET_I686_UNKNOWN_LINUX_MUSL_LINKER=rust-lld .ci/cross i686-unknown-linux-musl \
		test --locked -p tilemem --test spec --test hardening --test swizzle -- --skip churn
	CARGO_TARGET_I686_UNKNOWN_LINUX_MUSL_LINKER=rust-lld .ci/cross i686-unknown-linux-musl \
		test --locked -p tilemem-host --no-default-features --features device --test recordings --test device

test-free-threaded:
	.ci/free-threaded

test-package: $(BIN)/maturin
	.ci/package

# For DirectX-Headers, or with ABI=vkd3d for vkd3d-proton's native headers.
d3d12:
	$(if $(filter-out vkd3d,$(ABI)),$(error ABI must be vkd3d, or not be given))
	cargo build --release --locked -p tilemem-d3d12 $(ABI:%=--features %)

test-d3d12:
	.ci/d3d12

test-windows: $(BIN)/maturin
	.ci/windows

fuzz:
	fuzz/run $(FUZZ_SECONDS)

lint-fuzz:
	cd fuzz && cargo fmt --check && cargo clippy -- -D warnings

firmware: emulators
	.ci/firmware

lint-firmware:
	.ci/firmware lint

firmware-costs: emulators
	examples/firmware/measure/report

emulators:
	@.ci/install-emulators

$(BIN)/maturin:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet "maturin>=1.9.4,<2"

$(VENV)/built: $(BIN)/maturin $(SOURCES)
	@echo "Building tilemem into $(VENV)" >&2
	@VIRTUAL_ENV=$(abspath $(VENV)) $(BIN)/maturin develop --quiet --release --locked --extras dev \
		>$(VENV)/build.log 2>&1 || { cat $(VENV)/build.log; exit 1; }
	@touch $@
