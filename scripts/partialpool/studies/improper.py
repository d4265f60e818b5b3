"""Which analyses can be calibrated. The Snakefile imports this, so it imports nothing heavy."""

from collections.abc import Mapping

from partialpool.model.priors.grammar import Prior


def improper_advice(priors: Mapping[str, str]) -> str | None:
    """What to set, if any of these priors cannot be drawn from."""
    improper = [
        f"{name}: {text}"
        for name, text in priors.items()
        if not Prior(text.partition("(")[0].split()[-1]).proper
    ]
    if not improper:
        return None
    return (
        f"Calibration draws true values from the priors, which must be proper, unlike "
        f"{', '.join(improper)}. Remove {'these' if improper[1:] else 'this'} from `priors:` to "
        "get the defaults, or set proper priors: normal(mean, sd) for a mean or coefficient, and "
        "student_t(3, 0, scale) or lognormal(log_mean, sd) for a positive parameter."
    )
