"""Users' text in figures: its width, and fonts that can draw it.

The report's SVG leaves text to the browser. PNG and PDF need a font on this machine, and text that
has none, or whose letters must be joined or reordered, gives way to a stand-in.
"""

import unicodedata
from functools import cache
from itertools import dropwhile

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

from partialpool.figures.words import right_to_left

FONT = "DejaVu Sans"  # comes with matplotlib
_ISOLATES = dict.fromkeys((0x2068, 0x2069))


@cache
def _font(family: str) -> FT2Font:
    return FT2Font(font_manager.findfont(font_manager.FontProperties(family=[family])))


@cache
def _advance(letter: str) -> float:
    """In ems. Other fonts' letters get a generous guess, since the reader's font is unknown."""
    font = _font(FONT)
    if not font.get_char_index(ord(letter)):
        if unicodedata.category(letter) in ("Mn", "Cf"):
            return 0.0
        return 1.05 if unicodedata.east_asian_width(letter) in "WF" else 0.85
    font.set_size(100, 72)
    return float(font.load_char(ord(letter)).linearHoriAdvance) / 65536 / 100


def width(text: str, size: float) -> float:
    """In inches, for a size in points."""
    return sum(map(_advance, text)) * size / 72


def _is_mark(letter: str) -> bool:
    return unicodedata.category(letter) in ("Mn", "Mc")


def fitted(text: str, room: float, size: float) -> str:
    """On one line of `room` inches. The middle is cut, as labels often differ only at the end."""
    text = unicodedata.normalize("NFC", text.translate(_ISOLATES))
    text = "".join(c if c.isprintable() or unicodedata.category(c) == "Cf" else " " for c in text)
    shortened, kept = text, min(len(text), 160)
    while kept > 2 and width(shortened, size) > room:
        kept -= 1
        end = dropwhile(_is_mark, text[-(kept // 2) :])
        shortened = f"{text[: kept - kept // 2]}…{''.join(end)}"
    return shortened


@cache
def _installed() -> list[tuple[str, FT2Font]]:
    """Upright fonts that matplotlib knows, sans-serif first."""
    entries = {
        entry.name: entry.fname
        for entry in font_manager.fontManager.ttflist
        if entry.style == "normal" and not entry.name.startswith(("Last Resort", "cm", "STIX"))
    }
    fonts = []
    for name in sorted(entries, key=lambda name: ("Sans" not in name, name)):
        try:
            fonts.append((name, FT2Font(entries[name])))
        except (OSError, RuntimeError):  # removed since matplotlib listed it, or only bitmaps
            continue
    return fonts


@cache
def family_with(letter: str) -> str | None:
    code = ord(letter)
    if _font(FONT).get_char_index(code):
        return FONT
    candidates = (name for name, font in _installed() if font.get_char_index(code))
    return next((name for name in candidates if _font(name).get_char_index(code)), None)


def _needs_shaping(letter: str) -> bool:
    return right_to_left(letter) or _is_mark(letter)


def make_drawable(artist: Text) -> None:
    """Give it fallback fonts, or else its stand-in: see `sheet.Name`."""
    text = artist.get_text()
    if text.isascii():
        return
    families = [None if _needs_shaping(letter) else family_with(letter) for letter in text]
    if None in families:
        kept = (c if family == FONT else "?" for c, family in zip(text, families, strict=True))
        artist.set_text(str(artist.get_label())[1:] or "".join(kept))
    elif fallbacks := sorted(set(filter(None, families)) - {FONT}):
        artist.set_fontfamily([FONT, *fallbacks])
