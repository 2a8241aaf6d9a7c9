PYTHON ?= python3
BIN := .venv/bin
PROTO_BIN := .venv-proto/bin
PROTO_OUTPUT ?= sdk
INSTALLER ?= $(BIN)/pip install
INSTALL := $(INSTALLER) --quiet --constraint constraints.txt --editable
EXTRAS_demo := server,panda3d
EXTRAS_playground := server,playground
EXTRAS_dev := server,panda3d,malmo,gpt,playground,dev

# Tests start hundreds of processes, which would each compile the modules that they import.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo playground install test pytest test-extended lint format proto proto-python check-proto

demo: .venv/demo.stamp
	$(BIN)/playsmith demo --force

playground: .venv/playground.stamp
	$(BIN)/playsmith playground

install: .venv/dev.stamp .venv-proto/stamp

test: lint check-proto pytest

# With a test process on each core, PyTorch's threads would only wait for each other.
pytest: .venv/dev.stamp
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadgroup --durations 40

test-extended: .venv/dev.stamp
	$(BIN)/pytest -m extended --timeout 3600

lint: .venv/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/dev.stamp
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

proto: proto-python
	$(PYTHON) 'bridges/unity/Tools~/generate.py'

proto-python: .venv-proto/stamp
	PATH="$(CURDIR)/$(PROTO_BIN):$$PATH" $(PROTO_BIN)/python -m grpc_tools.protoc --proto_path=proto \
		--python_out=$(PROTO_OUTPUT) --grpc_python_out=$(PROTO_OUTPUT) --mypy_out=quiet:$(PROTO_OUTPUT) \
		proto/playsmith/v1/*.proto

check-proto: .venv-proto/stamp
	rm -rf build/proto && mkdir -p build/proto
	$(MAKE) proto-python PROTO_OUTPUT=build/proto
	diff --recursive --exclude=__init__.py --exclude=__pycache__ build/proto/playsmith/v1 sdk/playsmith/v1

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/%.stamp: pyproject.toml setup.py constraints.txt $(wildcard native/*) | $(BIN)/pip
	$(INSTALL) ".[$(EXTRAS_$*)]"
	touch $@

# Generated code imports only on runtimes at least as new as its generator, so the generator is old and isolated.
.venv-proto/stamp:
	$(PYTHON) -m venv .venv-proto
	$(PROTO_BIN)/pip install --quiet grpcio-tools==1.66.2 mypy-protobuf==3.6.0
	touch $@
