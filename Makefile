VENV := .venv
BIN := $(VENV)/bin
PYTHON ?= python3
SOURCES := Cargo.lock pyproject.toml $(wildcard Cargo.toml */Cargo.toml) \
	$(shell find core/src host/src pybind/src -name '*.rs')

.PHONY: demo test lint test-cpus firmware lint-firmware firmware-costs emulators

demo: $(VENV)/built
	$(BIN)/tilemem stream

test: $(VENV)/built
	cargo test --locked -p tilemem -p tilemem-host --features tilemem/debug
	$(BIN)/pytest -q

lint: $(VENV)/built
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	cargo clippy --locked -p tilemem -- -D warnings
	RUSTDOCFLAGS="-D warnings" cargo doc --locked --no-deps -p tilemem -p tilemem-host --features tilemem/debug
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest tilemem._native

test-cpus: emulators
	.ci/cpus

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
