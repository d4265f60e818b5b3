PYTHON ?= python3
INSTALL = .venv/bin/uv pip install --quiet --compile-bytecode --python .venv/bin/python --editable

.PHONY: all test peers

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

# For the benchmarks only. nutpie has no build for a newer Python.
peers: .venv/test.installed
	.venv/bin/uv venv --quiet --allow-existing --python 3.14 .venv/peers
	.venv/bin/uv pip install --quiet --compile-bytecode --python .venv/peers -r benchmarks/peers/requirements.txt

# One extra of pyproject.toml: test, lint or slurm.
.venv/%.installed: .venv/workflow.installed
	$(INSTALL) '.[$*]'
	touch $@
