"""From a text file, compressed or not, to its bytes, its encoding and its number of lines."""

import codecs
import io
import lzma
import re
import zipfile
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any

import chardet
import pyarrow as pa

from partialpool.config.analysis import Reading
from partialpool.config.limits import MAX_LINE
from partialpool.data.labels import find_label
from partialpool.data.table import HEADER_SEARCH, require_row_limit, some, too_long, unsupported
from partialpool.errors import UserError

# Left to choose among all code pages, the detector turns España into Espańa.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
NAME_ENCODING = "Save it as UTF-8, or name its encoding, as in `encoding: cp1250`."


@dataclass(frozen=True)
class TextFile:
    path: Path
    member: str | None = None  # of a zip archive
    encoding: str = "utf8"
    line_count: int = 0

    def bytes(self) -> Any:
        if self.member:
            with zipfile.ZipFile(self.path) as archive:
                return archive.open(self.member)  # which keeps the file open until it is closed
        if (suffix := self.path.suffix.lower()) == ".xz":
            return lzma.open(self.path)
        return pa.input_stream(str(self.path), compression=_COMPRESSIONS.get(suffix))

    def text(self) -> io.TextIOWrapper:
        encoding = "utf-8-sig" if self.encoding in ("utf8", "utf-8") else self.encoding
        return io.TextIOWrapper(self.bytes(), encoding, errors="replace")


def open_text(path: Path, reading: Reading) -> TextFile:
    file = TextFile(path, _member(path, reading) if path.suffix.lower() == ".zip" else None)
    line_count, sample = _survey(file)
    encoding = reading.encoding or _encoding(path, sample)
    return replace(file, encoding=encoding, line_count=line_count)


def _member(path: Path, reading: Reading) -> str:
    """The file that `sheet` names, or else the only table."""
    with zipfile.ZipFile(path) as archive:
        files = [file for file in archive.infolist() if not file.is_dir()]
    if any(file.flag_bits & 1 for file in files):
        raise UserError(f"{path}: the archive has a password. Unpack it first.")
    names = [f.filename for f in files if not PurePosixPath(f.filename).name.startswith(".")]
    if reading.sheet is not None:
        return names[find_label(reading.sheet, names, f"{path}: `sheet`")]
    for endings in ((".csv", ".tsv"), (".txt", ".dat", ".tab")):  # a README.txt is no rival
        tables = [name for name in names if name.lower().endswith(endings)]
        if len(tables) == 1:
            return tables[0]
        if tables:
            raise UserError(f"{path}: it holds {some(tables)}. Choose one with `sheet`.")
    raise UserError(f"{path}: the archive holds no CSV or text file. Unpack it, and name the file.")


def _survey(file: TextFile) -> tuple[int, bytes]:
    """The number of lines, and a block of whole lines that shows the encoding."""
    line_count, sample, ended = 0, b"", True
    with io.BufferedReader(file.bytes()) as stream:
        while block := stream.read(MAX_LINE):
            rest = stream.readline(MAX_LINE)
            ends = (b"\n", b"\r")
            if any(len(b) == MAX_LINE and not any(e in b for e in ends) for b in (block, rest)):
                raise too_long(str(file.path), "line")
            block += rest
            if len(block) % 2 and b"\0" in block:  # the other half of a UTF-16 line end
                block += stream.read(1)
            line_count += max(block.count(end) if end in block else 0 for end in ends)
            ended = block.removesuffix(b"\0").endswith(ends)
            if not sample or (sample.isascii() and not block.isascii()):
                sample = block
            require_row_limit(line_count - HEADER_SEARCH, str(file.path))
    return line_count + (not ended), sample


def _encoding(path: Path, sample: bytes) -> str:
    if re.fullmatch(rb"[\t\n\r -~]*", sample):  # plain ASCII; chardet is slow to load its models
        return "utf8"
    found = chardet.detect(sample, max_bytes=len(sample) + 1, include_encodings=_ENCODINGS)
    name = codecs.lookup(found["encoding"]).name if found["encoding"] else None
    start = sample[:4096].decode(name or "latin-1", "replace")
    controls = len(re.findall(r"[\x00-\x08]", start))
    if controls and not sample.startswith(codecs.BOM_UTF32):
        if controls > len(start) / 100:
            raise unsupported(path)
        raise UserError(f"{path}: it holds control characters, such as NUL. Export it again.")
    # Any bytes pass for Windows-1252, but no Western word has four accented letters in a row.
    if name is None or (name == "cp1252" and re.search(rb"[\x80-\xff]{4}", sample)):
        raise UserError(
            f"{path}: this is not text in UTF-8, UTF-16 or Windows-1252. {NAME_ENCODING}"
        )
    return "utf8" if name in ("ascii", "utf-8", "utf-8-sig") else name
