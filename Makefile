PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test check pins

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[dev]'
	touch $@

demo: install
	$(BIN)/retinue run examples/competitors/job.yaml --rehearse

test: install
	$(BIN)/pytest -q -n 2

check: install
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Pins the newest versions that pyproject.toml allows.
pins:
	$(PYTHON) -m venv --clear .cache/pins
	.cache/pins/bin/python -m pip install --quiet --disable-pip-version-check '.[dev]'
	.cache/pins/bin/python -m pip list --format=freeze --exclude retinue --exclude pip --exclude setuptools > constraints.txt
