"""Samples one case with nutpie, as often as client.py asks: pymc_worker.py DESCRIPTOR."""

import sys
import time
from functools import cache
from multiprocessing.connection import Connection
from typing import Any

import nutpie
import pymc as pm

from benchmarks.peers import CHAINS, CORES, pymc_formulas, pymc_keys


def serve(connection: Connection) -> None:
    case, watched = connection.recv()

    @cache
    def compiled(centred: bool) -> Any:
        models = pymc_formulas if case.kind == "multilevel" else pymc_keys
        with pm.Model() as model:
            population, effects = models.build(case, centred)
            kept = [pm.math.stack(population), pm.math.concatenate(effects)[watched]]
            pm.Deterministic("reported", pm.math.concatenate(kept))
        return nutpie.compile_pymc_model(model, var_names=["reported"])

    while True:
        request = connection.recv()
        model, limit = compiled(request.pop("centred")), request.pop("limit")
        started = time.perf_counter()
        quiet = {"save_warmup": False, "progress_bar": False, "blocking": False}
        running = nutpie.sample(model, chains=CHAINS, cores=CORES, **quiet, **request)
        try:
            trace = running.wait(timeout=limit)
        except TimeoutError:
            running.cancel()
            connection.send(None)
            continue
        seconds = time.perf_counter() - started
        draws = trace.posterior["reported"].to_numpy().transpose(2, 0, 1)
        connection.send((draws, seconds, int(trace.sample_stats["diverging"].sum())))


if __name__ == "__main__":
    serve(Connection(int(sys.argv[1])))
