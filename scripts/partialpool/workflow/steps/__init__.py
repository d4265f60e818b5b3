"""The body of each rule: read what earlier rules stored, call the library, write the outputs.

The body of a step is the function of its name, in the module of its name unless listed here.
"""

_SHARED = {
    **dict.fromkeys(("sample", "analytic", "verify", "decide", "pooling", "findings"), "fitting"),
    **dict.fromkeys(("publish", "publish_findings"), "publish"),
}


def module_of(step: str) -> str:
    return f"{__name__}.{_SHARED.get(step, step)}"
