"""The files that make up a Stan program."""

import re
from pathlib import Path

from partialpool.errors import UserError
from partialpool.locations import workflow_folder

_INCLUDE = re.compile(r"""^\s*#include\s+["<]?([^\s">]+)""", re.MULTILINE)


def source_of(program: str) -> Path:
    return workflow_folder() / "stan" / f"{program}.stan"


def program_files(source: Path) -> dict[str, Path]:
    """The program and all that it includes, by the name that stanc looks for.

    Includes are sought beside the program and one folder up, so stan/joint/ shares stan/functions/.
    """
    files = {source.name: source}
    unread = [source]
    while unread:
        current = unread.pop()
        for name in _INCLUDE.findall(current.read_text("utf-8")):
            if name in files:
                continue
            candidates = [folder / name for folder in source.absolute().parents[:2]]
            found = next((path for path in candidates if path.is_file()), None)
            if found is None:
                raise UserError(f"{current} includes {name}, which does not exist.")
            files[name] = found
            unread.append(found)
    return files
