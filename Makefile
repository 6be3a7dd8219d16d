PYTHON ?= python3
EXTRAS ?= dev
BIN := .venv/bin

.PHONY: run test test-slow lint settings-page install

run: install
	$(BIN)/nightcast run tourism-monthly

test: install
	$(BIN)/pytest -n 2 --dist loadfile -m "not slow"

test-slow: install
	$(BIN)/pytest -m slow

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

settings-page: install
	$(BIN)/python docs/settings_page.py

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[$(EXTRAS)]"
	touch $@
