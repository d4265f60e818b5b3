PYTHON ?= python3
INSTALL = .venv/bin/uv pip install --quiet --compile-bytecode --python .venv/bin/python --editable

.PHONY: all test

all: .venv/workflow.installed
	.venv/bin/snakemake

test: .venv/test.installed
	.venv/bin/pytest --numprocesses auto --dist loadfile

.venv/bin/uv:
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 15) and "Python 3.15 or newer is needed: make PYTHON=...")'
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet --disable-pip-version-check 'uv>=0.14,<1'

.venv/workflow.installed: pyproject.toml | .venv/bin/uv
	$(INSTALL) .
	.venv/bin/python -m compileall -q scripts/partialpool
	touch $@

# One extra of pyproject.toml: test, lint or slurm.
.venv/%.installed: .venv/workflow.installed
	$(INSTALL) '.[$*]'
	touch $@
