"""From Snakemake's config to a validated one, or to a message that names each faulty key."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from partialpool.config.analysis import Analysis
from partialpool.config.consistency import problems
from partialpool.config.sections import Calibrate, Recover, Sampler, SimulatedColumn
from partialpool.config.values import FilePath, Section, Seed, Text, nearest
from partialpool.errors import UserError

_NO_KEYS = ("[key]", "[list]", "[by column]")  # steps that pydantic adds to a key's path


class Config(Section):
    """The configuration of partialpool."""

    seed: Seed = 1
    sampler: Sampler = Sampler()
    cmdstan: FilePath | None = None
    recover: Recover = Recover()
    calibrate: Calibrate = Calibrate()
    analyses: dict[Text, Analysis]


def load_config(raw: Mapping[str, Any]) -> Config:
    """Validate, and give each analysis the top-level settings that it does not override."""
    try:
        config = Config.model_validate(raw)
    except ValidationError as error:
        raise _refusal([_explain(details) for details in error.errors()]) from None
    analyses = {name: _inherit(analysis, config) for name, analysis in config.analyses.items()}
    faults = list(_name_faults(list(analyses)))
    for name, analysis in analyses.items():
        faults += [f"analyses.{name}.{key}: {fault}" for key, fault in problems(analysis)]
    if faults:
        raise _refusal(faults)
    return config.model_copy(update={"analyses": analyses})


def _refusal(faults: list[str]) -> UserError:
    return UserError("\n  ".join(["The config is not valid.", *faults]))


def _inherit(analysis: Analysis, config: Config) -> Analysis:
    inherited: dict[str, Any] = {} if "seed" in analysis.model_fields_set else {"seed": config.seed}
    for key in ("sampler", "recover", "calibrate"):
        overrides = getattr(analysis, key).model_dump(exclude_unset=True)
        inherited[key] = getattr(config, key).model_copy(update=overrides)
    return analysis.model_copy(update=inherited)


def _name_faults(names: list[str]) -> Iterator[str]:
    if not names:
        yield "analyses: Give at least one analysis."
    folders: dict[str, str] = {}
    for name in names:
        if not re.fullmatch(r"\w([\w.-]{0,98}\w)?", name) or name.casefold() == "index.html":
            yield (
                f"analyses.{name}: The name becomes a folder in results/. Use up to 100 letters, "
                "digits and underscores, with hyphens or dots between them if you like."
            )
        elif (twin := folders.setdefault(name.casefold(), name)) != name:
            yield f"analyses.{name}: On some systems this shares a folder with {twin!r}. Rename it."


def _keys_at(path: tuple[int | str, ...]) -> list[str]:
    section: type[Section] = Config
    if path[:1] == ("analyses",):
        section, path = Analysis, path[2:]
    if path[:2] == ("simulate", "columns") and path[2:]:
        section, path = SimulatedColumn, ()
    for key in path:
        annotation = section.model_fields[str(key)].annotation
        section = (get_args(annotation) or (annotation,))[0]
    return list(section.model_fields)


def _explain(details: ErrorDetails) -> str:
    path, value, context = details["loc"], details["input"], details.get("ctx", {})
    match details["type"]:
        case "extra_forbidden" | "invalid_key":
            fault = f"Unknown key. {nearest(str(path[-1]), _keys_at(path[:-1]))}"
            if len(path) == 1 and path[0] in Analysis.model_fields:
                fault = "This key belongs inside an analysis, under `analyses:` and its name."
        case _ if str(path[-1]).endswith(")") and value is None:
            fault = "Inside {...}, a prior with a comma must be in quotes."
        case "missing":
            fault = "This key is required."
        case "literal_error":
            choices = [
                choice for _, choice in re.findall(r"""(['"])(.*?)\1""", context["expected"])
            ]
            fault = f"{value!r} is not a valid value. {nearest(str(value), choices)}"
        case "value_error":
            fault = str(context["error"])
        case "model_type" | "dict_type":
            fault = f"This must hold `key: value` pairs, not {value!r}."
        case "too_long":
            fault = f"Give at most {context['max_length']} values, not {value!r}."
        case "less_than_equal":
            fault = f"The limit is {context['le']:,}."
        case "too_short":
            fault = "Give at least one value."
        case _:
            fault = f"{details['msg'].replace('Input should', 'This must')}, not {value!r}."
    return f"{'.'.join(str(key) for key in path if key not in _NO_KEYS)}: {fault}"
