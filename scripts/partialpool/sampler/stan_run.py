"""One compiled Stan program on one data set: its mode, its density, and its chains."""

import io
import json
import logging
import subprocess
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import stanio
from cmdstanpy import CmdStanModel
from pyarrow import csv

from partialpool.arrays import Floats

logging.getLogger("cmdstanpy").disabled = True  # it reports what our own checks report

_MOST_IN_MEMORY = 20_000_000  # draws × elements of one variable
_UNREAD = ("z.", "extra.", "root.")  # the standardised parameters, and working values
_STATISTICS = {
    "lp__": "lp",
    "accept_stat__": "acceptance_rate",
    "stepsize__": "step_size",
    "treedepth__": "tree_depth",
    "n_leapfrog__": "n_steps",
    "divergent__": "diverging",
    "energy__": "energy",
}


class _Draws:
    """Of one variable: in memory or, for very many effects, in a scratch file.

    The file is written and then mapped. Writing through a map would kill the process if the disk
    were full.
    """

    def __init__(self, draws: int, elements: int) -> None:
        self._shape = draws, elements
        is_small = draws * elements <= _MOST_IN_MEMORY
        self._file = io.BytesIO() if is_small else tempfile.TemporaryFile()  # noqa: SIM115

    def append(self, rows: Floats) -> None:
        self._file.write(rows.tobytes())

    def finish(self) -> Floats:
        if isinstance(self._file, io.BytesIO):
            return np.frombuffer(self._file.getbuffer()).reshape(self._shape)
        with self._file as file:
            file.flush()
            return np.asarray(np.memmap(file, np.float64, "c", shape=self._shape))


class Chains:
    """Draws by variable, chain after chain along the first axis."""

    def __init__(self, files: list[str], draws: int) -> None:
        """From CmdStan's output. CmdStanPy's own reader takes as long as the sampler."""
        self.count = len(files)
        with Path(files[0]).open() as file:
            comments, header = next((n, line) for n, line in enumerate(file) if line[0] != "#")
        columns = [name for name in header.strip().split(",") if not name.startswith(_UNREAD)]
        names = np.array([column.partition(".")[0] for column in columns])
        places = {name: np.flatnonzero(names == name) for name in np.unique(names)}
        kept = {name: _Draws(self.count * draws, len(at)) for name, at in places.items()}
        options = (
            csv.ReadOptions(skip_rows=comments, use_threads=False, block_size=1 << 25),
            csv.ParseOptions(invalid_row_handler=lambda r: "skip" if r.text[0] == "#" else "error"),
            csv.ConvertOptions(
                column_types=dict.fromkeys(columns, "f8"), include_columns=columns, null_values=[]
            ),
        )
        read = 0
        for part in (part for path in files for part in csv.open_csv(path, *options)):
            values = np.asarray(part.to_tensor())
            for name, at in places.items():
                kept[name].append(values[:, at])
            read += len(values)
        if read != self.count * draws:
            raise RuntimeError(f"Stan wrote {read:,} draws, not {self.count * draws:,}.")
        self._draws = {name: own.finish() for name, own in kept.items()}

    def __getitem__(self, name: str) -> Floats:
        """With shape (draws, elements), a matrix's elements column after column."""
        return self._draws[name]

    @property
    def statistics(self) -> dict[str, Floats]:
        return {ours: self[stans][:, 0] for stans, ours in _STATISTICS.items()}


class _Model(CmdStanModel):
    @cache  # noqa: B019
    def exe_info(self) -> dict[str, str]:
        """CmdStanPy would start the program to ask again before every run."""
        return dict(super().exe_info())


_model_of = cache(_Model)


class StanRun:
    def __init__(
        self, executable: Path, data: dict[str, Any], folder: Path, digits: int = 17
    ) -> None:
        self.model = _model_of(exe_file=executable)
        self.folder, self._digits = folder, digits
        self.data_file = folder / "data.json"
        self._fixed = stanio.dump_stan_json(data)

    def add_data(self, extra: dict[str, Any]) -> None:
        """Write the data file, with these entries beside the fixed ones, which may be large."""
        self.data_file.write_text(f"{self._fixed[:-1]}, {stanio.dump_stan_json(extra)[1:]}")

    def mode(self, start: Floats, seed: int) -> Floats:
        """Of the vector `z`. Any point will do, so a search that stalls is no failure."""
        try:
            found = self.model.optimize(
                self.data_file,
                seed=seed,
                inits={"z": start},
                jacobian=True,
                output_dir=self.folder,
                sig_figs=12,
                require_converged=False,
            )
        except RuntimeError:
            return start
        return np.asarray(found.stan_variable("z"), dtype=np.float64)

    def log_densities(self, points: Floats) -> Floats:
        """At unconstrained points. Stan stops at the first that it rejects; the rest are −∞."""
        # CmdStanPy would start a process for each point.
        given, output = self.folder / "points.json", self.folder / "densities.csv"
        given.write_text(json.dumps({"params_r": points.tolist()}))
        command = [str(self.model.exe_file), "log_prob", f"unconstrained_params={given}"]
        command += ["data", f"file={self.data_file}", "output", f"file={output}", "sig_figs=17"]
        finished = subprocess.run(command, capture_output=True, text=True, check=False)
        try:
            found = pd.read_csv(output, comment="#", usecols=[0]).to_numpy(np.float64)[:, 0]
        except FileNotFoundError, pd.errors.EmptyDataError:
            raise RuntimeError(f"Stan failed: {finished.stdout[-500:]}{finished.stderr}") from None
        heights = np.full(len(points), -np.inf)
        heights[: len(found)] = np.where(np.isfinite(found), found, -np.inf)
        return heights

    def chains(self, settings: dict[str, Any], seed: int, cores: int) -> Chains:
        fit = self.model.sample(
            self.data_file,
            chains=settings["chains"],
            parallel_chains=cores,
            force_one_process_per_chain=cores > 1,
            seed=seed,
            iter_warmup=settings["warmup"],
            iter_sampling=settings["draws"],
            adapt_delta=settings["adapt_delta"],
            max_treedepth=settings["max_treedepth"],
            metric=settings["metric"],
            output_dir=self.folder,
            sig_figs=self._digits,
            refresh=settings["draws"],
            show_progress=False,
        )
        return Chains(fit.csv_files, settings["draws"])
