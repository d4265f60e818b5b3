"""Engines: a model's densities and conditionals on one design, behind `protocol.Engine`."""

from dataclasses import replace
from importlib import import_module
from typing import TYPE_CHECKING

from partialpool.engines.choice import choose_engine

if TYPE_CHECKING:
    from partialpool.engines.protocol import Engine
    from partialpool.model.description import Model
    from partialpool.model.design import Design


def build(data: "Design", model: "Model") -> "Engine":
    """Bind the model to these rows, in the engine that can fit it."""
    if data.overdispersed:
        model = replace(model, dispersed=True)
    elif not model.dispersed:  # a prior given in case the rows should call for it
        model = replace(model, priors={k: v for k, v in model.priors.items() if k != "dispersion"})
    engine: Engine = import_module(f"{__name__}.{choose_engine(model).module}").build(data, model)
    return engine
