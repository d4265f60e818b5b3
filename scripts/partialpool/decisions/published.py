"""Which of a model's estimands the final groups.csv has."""

from partialpool.model.description import INTERCEPT, Model

EFFECT, INTERCEPT_EFFECT = "effect", f"effect[{INTERCEPT}]"


def published_names(model: Model) -> dict[str, str]:
    """By estimand, its `parameter`. Keys give the same rows whichever engine fits them: none of a
    formula's `effect[...]`, but for the `effect` of a logistic model."""
    names = {term.name: term.name for term in model.estimands}
    if not model.from_keys:
        return names
    kept = {INTERCEPT_EFFECT: EFFECT} if model.likelihood.is_count else {}
    return kept | {name: name for name in names if not name.startswith("effect[")}
