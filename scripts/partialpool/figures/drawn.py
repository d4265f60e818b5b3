"""A finished figure, as the report receives it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Drawn:
    name: str  # the stem of its PNG and PDF files
    section: str  # of the report
    title: str
    caption: str
    svg: str  # with text left as text, so that the reader's browser supplies the fonts
    narrow_svg: str = ""  # the same, laid out for a phone
