"""Users' text in figures: its width, and fonts that can draw it.

The report's SVG leaves text to the browser. PNG and PDF need a font on this machine, and text that
has none, or whose letters must be joined or reordered, gives way to a stand-in.
"""

import textwrap
import unicodedata
from collections.abc import Iterable
from functools import cache
from itertools import dropwhile, takewhile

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


def _one_line(text: str) -> str:
    text = unicodedata.normalize("NFC", text.translate(_ISOLATES))
    return "".join(c if c.isprintable() or unicodedata.category(c) == "Cf" else " " for c in text)


def _ends(text: str, room: float, size: float) -> tuple[str, str]:
    """As much of both ends as fits around an ellipsis."""
    for kept in range(min(len(text) - 1, int(room * 72 / size * 4)), 1, -1):
        head, tail = text[: kept - kept // 2], "".join(dropwhile(_is_mark, text[-(kept // 2) :]))
        if width(f"{head}…{tail}", size) <= room:
            return head, tail
    return text[:1], text[-1:]


def fitted(text: str, room: float, size: float) -> str:
    """On one line of `room` inches. The middle is cut, as labels often differ only at the end."""
    text = _one_line(text)
    return text if width(text, size) <= room else "…".join(_ends(text, room, size))


def _shared_start(texts: list[str]) -> int:
    """The length of their common start, in whole words if it has any."""
    shared = takewhile(lambda letters: len(set(letters)) == 1, zip(*texts, strict=False))
    start = "".join(letters[0] for letters in shared)
    return start.rfind(" ") + 1 or len(start)


def told_apart(text: str, peers: Iterable[str], room: float, size: float) -> str:
    """Like `fitted`, but if a peer would look the same, it keeps the part where they differ."""
    before, after = "", ""
    while len(text) > 2 and width(before + text + after, size) > room:
        head, tail = _ends(text, room - width(before + after, size), size)
        alike = [peer for peer in peers if peer.startswith(head) and peer.endswith(tail)]
        if not set(alike) - {text}:
            return _one_line(f"{before}{head}…{tail}{after}")
        start = _shared_start([text, *alike])
        end = _shared_start([each[start:][::-1] for each in (text, *alike)])
        text, *peers = (each[start : len(each) - end] for each in (text, *alike))
        before, after = "…", "…" if end or after else ""
    return _one_line(before + text + after)


def wrapped(text: str, room: float, size: float, most_lines: int) -> str | None:
    """Broken between words, or None if that cannot make it fit."""
    text = _one_line(text)
    if width(text, size) <= room:
        return text
    if width(text, size) > room * most_lines:
        return None
    for letters in range(len(text), 0, -1):
        lines = textwrap.wrap(text, letters, break_long_words=False)
        if len(lines) > most_lines:
            break
        if all(width(line, size) <= room for line in lines):
            return "\n".join(lines)
    return None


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
        except OSError, RuntimeError:  # removed since matplotlib listed it, or only bitmaps
            continue
    return fonts


@cache
def family_with(letter: str) -> str | None:
    code = ord(letter)
    if letter == "\n" or _font(FONT).get_char_index(code):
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
