PYTHON ?= python3
BIN := .venv/bin
LOCK := uv pip compile --quiet --universal --python-version 3.11 --no-annotate --custom-compile-command "make lock"

.PHONY: run test lint openapi lock

run: .venv/.all
	$(BIN)/fewsight serve $(ARGS)

test: .venv/.dev
	$(BIN)/pytest $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

openapi: .venv/.all
	$(BIN)/python -m openapi.generate

# Needs uv. Versions stay as they are unless ARGS=--upgrade.
lock:
	$(LOCK) pyproject.toml client/pyproject.toml --all-extras $(ARGS) -o requirements/dev.txt
	$(LOCK) pyproject.toml client/pyproject.toml --extra heic --extra postgres -c requirements/dev.txt \
		-o requirements/all.txt
	$(LOCK) pyproject.toml --extra heic --extra postgres -c requirements/dev.txt -o requirements/api.txt \
		--excludes requirements/not-in-api.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(0 if (3, 11) <= sys.version_info < (3, 14) else \
		"Fewsight needs Python 3.11 to 3.13. Name one, as in: make run PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/.%: requirements/%.txt pyproject.toml client/pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --requirement $<
	$(BIN)/pip install --quiet --no-deps --editable . --editable client
	touch $@
