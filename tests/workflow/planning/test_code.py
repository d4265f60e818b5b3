import ast
import subprocess
import sys
from pathlib import Path

import pytest

from partialpool.workflow.planning.code import PACKAGE, code_files

SCRIPTS = sorted((Path(__file__).parents[3] / "scripts").glob("*.py"))


def imported_by_parsing(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.stem)
def test_no_import_that_python_can_see_is_missed(script):
    files = code_files(script)
    for path in (path for path in files if path.suffix == ".py"):
        for module in imported_by_parsing(path):
            place = PACKAGE.parent.joinpath(*module.split("."))
            for candidate in (place / "__init__.py", place.with_suffix(".py")):
                if module.startswith("partialpool") and candidate.exists():
                    assert candidate in files, f"{path} imports {module}"


def test_planning_imports_nothing_heavy():
    modules = "partialpool.workflow.planning.plan, partialpool.workflow.planning.closing"
    code = f"import sys, {modules}; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "pandas", "scipy", "pyarrow", "rattler"} & set(imported)
