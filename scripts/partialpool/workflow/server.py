"""A process that imports the libraries once, and forks a child for each job.

Imports cost more than the work of a small analysis. The fork server of `multiprocessing` would not
save them, since each of its children imports the main program, Snakemake, again. This process
starts no thread and does no arithmetic, so forking it is safe on macOS too.
"""

import gc
import os
import select
import signal
import socket
import sys
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection

from partialpool.workflow.planning.settings import imports
from partialpool.workflow.running import run

_OBJECTS_BETWEEN_COLLECTIONS = 20_000  # of garbage; Python's own 700 slows the figures
_USUAL = (
    *("ingest", "analytic", "sample", "verify", "decide", "pooling", "findings"),
    *("report", "figures", "posterior", "workbook"),
)


def serve(descriptor: int) -> None:
    """Each request is a socket, on which come the modules that a job needs and then the job.

    While there is none, the modules of the usual steps are imported one at a time.
    """
    requests, children = socket.socket(fileno=descriptor), set[int]()
    later = list(dict.fromkeys(module for step in _USUAL for module in imports(step, {})))
    while True:
        if later and not select.select([requests], [], [], 0)[0]:
            _preload([later.pop(0)])
            continue
        _, received, _, _ = socket.recv_fds(requests, 1, 1)
        if not received:  # Snakemake has ended, or was killed
            break
        with Connection(received[0]) as connection:
            modules, folder = connection.recv()
            _preload(modules)
            if (child := os.fork()) == 0:
                try:
                    requests.close()
                    os.chdir(folder)
                    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
                    gc.enable()
                    run(connection.recv(), lambda *message: connection.send(message))
                finally:
                    os._exit(0)
        children = {own for own in children if os.waitpid(own, os.WNOHANG)[0] == 0} | {child}
    for child in children:
        os.kill(child, signal.SIGTERM)
        os.waitpid(child, 0)
    os._exit(0)


def _preload(modules: list[str]) -> None:
    for module in modules:
        if module.startswith("arviz_"):  # it imports much that no job uses
            sys.set_lazy_imports_filter(lambda importer, *_: str(importer).startswith("arviz_"))
            sys.set_lazy_imports("all")
        with suppress(Exception):  # the job meets the error again, and has a log for it
            import_module(module)
        sys.set_lazy_imports("normal")
        sys.set_lazy_imports_filter(None)
    gc.freeze()  # or each child's collector would touch, and so copy, every page
