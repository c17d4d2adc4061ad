# Every target sets up what it needs in .venv. `make lock` renews the pinned versions.
PYTHON ?= python3
BIN := .venv/bin
PROTOC := $(BIN)/python -m grpc_tools.protoc -I .dev .dev/shutterline/proto/shutterline.proto
STUBS = $(PROTOC) --python_out=$(1) --pyi_out=$(1) --grpc_python_out=$(1)

.PHONY: demo test test-windows check stubs lock

demo: .venv/demo
	$(BIN)/client denoise examples/sample.raw --compare --force

test: check
	$(BIN)/pytest -n 2

test-windows: $(BIN)/pip
	tests/windows/run

check: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	fresh=$$(mktemp -d) && $(call STUBS,$$fresh) && cd $$fresh/shutterline/proto && \
		for stub in *; do cmp $$stub "$(CURDIR)/proto/$$stub" || exit; done && rm -r $$fresh

stubs: .venv/dev
	$(call STUBS,.dev)

lock: .venv/dev
	$(BIN)/pip freeze --exclude-editable | sed 's/+cpu$$//' > constraints.txt

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/demo: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet -c constraints.txt -e '.[cpu]'
	touch $@

.venv/dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet -c constraints.txt -e '.[cpu,train,dev]'
	touch $@ .venv/demo
