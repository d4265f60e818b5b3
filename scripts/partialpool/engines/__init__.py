"""Engines: a model's densities and conditionals on one design, behind `protocol.Engine`."""

from dataclasses import replace
from importlib import import_module
from typing import TYPE_CHECKING

from partialpool.engines.choice import choose_engine
from partialpool.model.keys import as_formula

if TYPE_CHECKING:
    from partialpool.engines.protocol import Engine
    from partialpool.model.description import Model
    from partialpool.model.design import Design


def build(data: Design, model: Model) -> Engine:
    """Bind the model to these rows, in the engine that can fit it."""
    if data.coding and not model.formula:  # for the spread between the estimates of one label
        model = as_formula(model)
    if data.overdispersed:
        model = replace(model, dispersed=True)
    elif not model.dispersed:  # a prior given in case the rows should call for it
        unused = "sigma" if data.se is not None else "dispersion"
        model = replace(model, priors={k: v for k, v in model.priors.items() if k != unused})
    engine: Engine = import_module(f"{__name__}.{choose_engine(model).module}").build(data, model)
    return engine
