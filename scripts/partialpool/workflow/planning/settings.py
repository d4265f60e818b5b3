"""All that a step's result depends on besides earlier steps: its keys, its files and its code."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from partialpool.api import SETTINGS
from partialpool.config import Analysis
from partialpool.digests import content_digest
from partialpool.engines.choice import choose_engine, possible_engines
from partialpool.sampler.toolchain.sources import program_files, source_of
from partialpool.studies.batches import batches
from partialpool.workflow.planning.code import code_files, digest, step_modules
from partialpool.workflow.planning.plan import Plan


def _programs(analysis: Analysis, is_textbook: bool = False) -> list[str]:
    """Those that the rows may call for, the likely one first."""
    engines = possible_engines(analysis.description())
    engines = engines if analysis.data and analysis.dispersion else engines[:1]
    return [f"joint/{each.textbook}" if is_textbook else each.program for each in engines]


def _size_words(analysis: Analysis) -> str:
    """What `size` counts in recovery.csv."""
    if analysis.data:
        return "rows per group"
    return "rows per cell" if analysis.formula else f"{analysis.names().size} per group"


def _whole(analysis: Analysis) -> dict[str, Any]:
    keys = analysis.model_dump(mode="json", exclude_defaults=True, exclude={"recover", "calibrate"})
    return {"analysis": keys}


# What the workflow adds to api.SETTINGS. A step that is not listed has none of its own.
_OWN: dict[str, Callable[[Analysis], dict[str, Any]]] = {
    "simulate": lambda a: {
        "names": a.names(),
        "has_sizes": a.description().family != "gaussian",
    },
    "sample": lambda a: {"programs": _programs(a)},
    **dict.fromkeys(("workbook", "figures", "report", "value_report"), _whole),
    "joint": lambda a: {
        "programs": _programs(a, is_textbook=True),
        "sampler": a.sampler_settings(),
    },
    "recover_batch": lambda a: {
        **SETTINGS["simulate"](a),
        "sizes": a.recover.sizes,
        "spreads": a.recover.spreads,
    },
    "recovery": lambda a: {"size": _size_words(a)},
    "calibrate_batch": lambda a: {
        "model": a.description(),
        "programs": _programs(a),
        "seed": a.seed,
    },
}
# Slow imports that a step would otherwise make half way through, in each job again. The server
# starts no job during an import, so the largest parts of the slowest are listed before them.
_IMPORTED_LATE = {
    "ingest": ["pyarrow.pandas_compat", "pyarrow.vendored.version", "pandas.io.formats.csvs"],
    "sample": [
        "cmdstanpy",
        *(f"scipy.{part}" for part in ("optimize", "interpolate", "ndimage", "stats", "fftpack")),
        "arviz_stats.base",
    ],
    "report": [
        *(f"matplotlib.{part}" for part in ("colors", "text", "axes", "figure")),
        *(f"matplotlib.backends.backend_{kind}" for kind in ("agg", "svg")),
    ],
    "figures": [f"matplotlib.backends.backend_{kind}" for kind in ("agg", "pdf")],
    "posterior": ["netCDF4"],
}
# The user's file that a step reads, if the analysis has one.
FILE_KEYS = dict.fromkeys(("ingest", "simulate", "recover_batch"), "data") | {"findings": "predict"}
STUDIES = {"recover_batch": "recover", "calibrate_batch": "calibrate"}  # their key in the config


def replicates(analysis: Analysis, step: str) -> list[range]:
    """By batch of a study."""
    return batches(getattr(analysis, STUDIES[step]).replicates)


def step_settings(plan: Plan, name: str, step: str, part: str | None) -> dict[str, Any]:
    analysis, settings = plan.analyses[name], dict[str, Any]()
    for table in (SETTINGS, _OWN):
        settings |= table[step](analysis) if step in table else {}
    if step in STUDIES:
        settings["replicates"] = list(replicates(analysis, step)[int(str(part))])
    if step == "calibration":
        settings["analyses"] = len(plan.analyses) - len(plan.improper)
    if step in FILE_KEYS:
        file = plan.file(getattr(analysis, FILE_KEYS[step]))
        settings["content"] = file and content_digest(file)
    if programs := settings.get("programs"):
        settings["stan"] = [digest(program_files(source_of(own)).values()) for own in programs]
        settings["cmdstan"] = plan.own_cmdstan
    return settings


def _modules(step: str, settings: dict[str, Any]) -> list[str]:
    """Engines and likelihoods are imported by name, which no import statement shows."""
    found = list(step_modules(step))
    if model := settings.get("model"):
        found.append(f"partialpool.engines.{choose_engine(model).module}")
        found.append(model.likelihood_module)
    return found


def imports(step: str, settings: dict[str, Any]) -> list[str]:
    """What the server imports for a step, once for all jobs."""
    return [*_IMPORTED_LATE.get(step, ()), *_modules(step, settings)]


def step_digest(step: str, settings: dict[str, Any]) -> str:
    modules = _modules(step, settings)
    if model := settings.get("model"):
        modules += [f"partialpool.engines.{each.module}" for each in possible_engines(model)]
        # The rows may turn out to be overdispersed.
        modules.append(replace(model, dispersed=True).likelihood_module)
    code = digest(code_files(*modules))
    written = json.dumps([step, settings, code], sort_keys=True, default=vars)
    return hashlib.sha256(written.encode()).hexdigest()[:16]
