"""Keep this machine's folders out of the files that people pass on."""

import os
import re
import tempfile
from collections.abc import Iterable
from pathlib import Path


def shown_path(path: str | Path) -> str:
    """From the working directory if the file lies under it, and otherwise its name alone."""
    path = Path(path)
    if not path.is_absolute():
        return str(path)
    return str(path.relative_to(Path.cwd())) if path.is_relative_to(Path.cwd()) else path.name


def without_folders(text: str, files: Iterable[str | Path | None] = ()) -> str:
    """Shorten the paths of these files, and any path under a folder that a run works in.

    Other text that only looks like a path, such as the label /checkout/start, is left alone.
    """
    for file in filter(None, files):
        if Path(file).is_absolute():
            text = text.replace(str(file), shown_path(file))
    folders = {str(folder) for folder in (Path.cwd(), Path.home(), tempfile.gettempdir())}
    for folder in sorted(folders - {os.sep}, key=len, reverse=True):
        text = re.sub(rf"(?<![\w.]){re.escape(folder + os.sep)}", "", text)
    return text
