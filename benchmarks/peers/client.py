"""PyMC on one engine's model, in a process of the peers' environment."""

import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing import Pipe
from typing import Any, NamedTuple

from benchmarks.peers import ROOT, peers_python
from benchmarks.peers.description import describe
from partialpool.arrays import Floats, Ints


class Draws(NamedTuple):
    values: Floats  # (the population's parameters and then the watched effects, chains, draws)
    seconds: float  # without compiling
    divergences: int


@contextmanager
def pymc_sampler(engine: Any, watched: Ints) -> Iterator[Callable[..., Draws]]:
    """`watched` are places among the raw effects. The sampler takes `centred`, a time `limit`, past
    which it raises TimeoutError, and the keywords of `nutpie.sample`."""
    ours, theirs = Pipe()

    def sample(centred: bool, limit: float | None = None, **settings: Any) -> Draws:
        ours.send({"centred": centred, "limit": limit, **settings})
        if (found := ours.recv()) is None:
            raise TimeoutError
        return Draws(*found)

    command = [peers_python(), "-m", "benchmarks.peers.pymc_worker", str(theirs.fileno())]
    with theirs:
        worker = subprocess.Popen(command, cwd=ROOT, pass_fds=[theirs.fileno()])
    with worker, ours:
        try:
            ours.send((describe(engine), watched))
            yield sample
        finally:
            worker.kill()
