PYTHON ?= python3
# One BLAS thread a worker: the tests' matrices are small, and the workers fill the cores.
ONE_THREAD = OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
PYTEST = -m pytest -q -n auto --maxprocesses 4 --dist worksteal

.PHONY: demo test test-oldest lint notebooks docs

demo: .venv/core-installed
	.venv/bin/advord demo

test: .venv/test-installed
	$(ONE_THREAD) .venv/bin/python $(PYTEST)

lint: .venv/dev-installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy

notebooks: .venv/notebooks-installed
	$(ONE_THREAD) .venv/bin/python notebooks/run.py

# Every warning is an error, and a broken link or anchor is a warning. Sphinx warns only of the pages
# that it reads, so it starts afresh.
docs: .venv/docs-installed
	rm -rf build/site docs/api
	.venv/bin/sphinx-build --quiet --fail-on-warning --conf-dir docs/_site . build/site

# PYTHON must be 3.11 or 3.12, for which the oldest versions have wheels.
test-oldest:
	$(PYTHON) -m venv .venv-oldest
	.venv-oldest/bin/python -m pip install --quiet uv
	.venv-oldest/bin/uv pip install --quiet --python .venv-oldest --resolution lowest-direct -e ".[test]"
	$(ONE_THREAD) .venv-oldest/bin/python $(PYTEST)

.venv/bin/python:
	$(PYTHON) -m venv .venv

.venv/%-installed: pyproject.toml | .venv/bin/python
	.venv/bin/python -m pip install --quiet --editable ".$(if $(filter core,$*),,[$*])"
	touch $@
