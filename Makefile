PYTHON ?= python3
BIN := .venv/bin
# uv compiles no bytecode, so with this set every command would compile its imports anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: dev demo test test-slow lint format lock schemas wheel-check

dev: .venv/installed

.venv/installed: pyproject.toml requirements/dev.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	test -x $(BIN)/uv || $(BIN)/python -m pip install --quiet "$$(grep -o '^uv==[0-9.]*' requirements/dev.txt)"
	$(BIN)/uv pip install --quiet --python $(BIN)/python --require-hashes -r requirements/dev.txt
	$(BIN)/uv pip install --quiet --python $(BIN)/python --no-deps --editable .
	touch $@

demo: dev
	$(BIN)/trigpoint demo

test: dev
	$(BIN)/pytest -q -n auto --dist worksteal -m "not slow"

test-slow: dev
	$(BIN)/pytest -q -n auto --dist loadfile -m slow

lint: dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: dev
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

lock: dev
	$(BIN)/python scripts/lock.py $(NAME)

schemas: dev
	$(BIN)/python scripts/schemas.py

wheel-check: dev
	scripts/wheel-check
