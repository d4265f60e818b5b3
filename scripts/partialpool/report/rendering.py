"""Fill a template. Everything is escaped, so users' text stays text."""

from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from partialpool.version import VERSION

_TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def filled(template: str, **content: Any) -> str:
    return _TEMPLATES.get_template(template).render(version=VERSION, **content)


def render(template: str, path: Path, **content: Any) -> None:
    path.write_text(filled(template, **content), "utf-8")
