PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: demo test check

demo: .venv/.train
	$(BIN)/seatrial demo

test: .venv/.dev
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

check: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/.train: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet 'pip>=25.1'
	$(BIN)/python -m pip install --quiet --editable '.[all]'
	touch $@

.venv/.dev: .venv/.train
	$(BIN)/python -m pip install --quiet --group dev
	touch $@
