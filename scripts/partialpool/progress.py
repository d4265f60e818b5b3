"""One line on the console that says what is being done, and keeps its clock running."""

import re
import sys
import threading
from types import TracebackType

from tqdm import tqdm

_LAYOUT = "{bar:20} {n}/{total} [{elapsed}] {desc}"
_TICK = 0.2  # seconds


def printable(text: str) -> str:
    """Labels come from files, and must not be able to steer a terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\N{REPLACEMENT CHARACTER}", text)


class Progress:
    def __init__(self, total: int, delay: float = 0) -> None:
        """The line appears after `delay` seconds, and is erased at the end."""
        self._bar = tqdm(
            total=total,
            bar_format=_LAYOUT,
            leave=False,
            delay=delay,
            miniters=0,
            dynamic_ncols=True,
        )
        self._closed = threading.Event()
        self._clock = threading.Thread(target=self._tick, daemon=True)
        self._clock.start()

    def _tick(self) -> None:
        while not self._closed.wait(_TICK):
            self._bar.update(0)

    def show(self, doing: str, done: int, total: int) -> None:
        self._bar.total, self._bar.n = total, done
        self._bar.set_description_str(" ".join(printable(doing).split()), refresh=False)

    def say(self, line: str) -> None:
        """Print a line that stays, above the one that moves."""
        self._bar.write(printable(line), file=sys.stderr)

    def close(self) -> None:
        self._closed.set()
        self._clock.join()
        self._bar.close()

    def __enter__(self) -> Progress:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.close()
