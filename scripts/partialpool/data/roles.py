"""Which columns an analysis reads, and whether as labels, categories, counts or other numbers."""

from dataclasses import dataclass

from partialpool.config.analysis import Reading
from partialpool.data import times
from partialpool.data.numbers import looks_banded, looks_numeric, missing_words
from partialpool.data.table import Table
from partialpool.errors import UserError
from partialpool.model.description import COUNT_MEASURES, Model
from partialpool.model.formula.syntax import Node
from partialpool.model.keys import named_model

# By likelihood: the `model` whose columns are read alike, and the key of its outcome.
_READ_AS = {"binomial": ("logistic", "successes"), "poisson": ("poisson", "events")}


def _formula_roles(keys: Reading) -> dict[str, Node]:
    formula = keys.parsed_formula
    roles = {_READ_AS.get(keys.likelihood_name, ("", "outcome"))[1]: formula.response}
    match formula.failures:
        case Node("operator", "-", [trials, successes]) if (
            successes == formula.response and trials.columns
        ):
            roles["trials"] = trials
        case Node() as failures:
            roles["trials"] = Node("operator", "+", (formula.response, failures))
    if exposure := keys.exposure_in_formula:
        roles["exposure"] = exposure
    return roles


def with_roles(keys: Reading) -> Reading:
    """With the keys that the formula stands for, so that its columns are checked as theirs are."""
    if not keys.formula:
        return keys
    formula = keys.parsed_formula
    return keys.model_copy(
        update={role: node.written() for role, node in _formula_roles(keys).items()}
        | {"model": _READ_AS.get(keys.likelihood_name, ("normal",))[0], "center": False}
        | {"group": formula.group_columns, "covariates": formula.predictors}
    )


def computed_columns(keys: Reading) -> dict[str, Node]:
    """Those of `with_roles` that are not in the file, such as `sqrt(y)`."""
    nodes = _formula_roles(keys).values() if keys.formula else ()
    return {node.written(): node for node in nodes if node.kind != "column"}


def _named(*names: str | None) -> list[str]:
    return list(dict.fromkeys(name for name in names if name))


def in_file(keys: Reading, names: list[str]) -> list[str]:
    """With each computed column replaced by those that it is made of."""
    sources = {name: node.columns for name, node in computed_columns(keys).items()}
    return _named(*(column for name in names for column in sources.get(name, [name])))


def _label_columns(keys: Reading) -> list[str]:
    return _named(*keys.group, *keys.by, keys.arm.column if keys.arm else None)


def _count_columns(keys: Reading) -> list[str]:
    arms = [arm for arm in (keys.treated, keys.control) if arm]
    of_arms = (name for arm in arms for name in (arm.events, arm.trials, arm.n))
    counted_outcome = keys.outcome if keys.arm and keys.measure in COUNT_MEASURES else None
    return _named(keys.successes, keys.events, counted_outcome, keys.trials, keys.n, *of_arms)


def _number_columns(keys: Reading) -> list[str]:
    """The numeric columns that a row cannot do without, covariates aside."""
    arms = [arm for arm in (keys.treated, keys.control) if arm]
    return _named(
        *_count_columns(keys),
        None if keys.categories else keys.outcome,
        *(keys.exposure, keys.se, keys.variance, keys.expected, keys.sd),
        *(keys.ci_lower, keys.ci_upper),
        *(name for arm in arms for name in (arm.mean, arm.sd)),
        *keys.varying,
    )


def needed_columns(keys: Reading) -> list[str]:
    """Those of the file that a row cannot do without."""
    names = _named(*_label_columns(keys), *_number_columns(keys), keys.outcome, *keys.covariates)
    return in_file(keys, names)


def wanted_columns(keys: Reading) -> list[str]:
    return _named(*needed_columns(keys), *keys.check_trend, *keys.where)


def additive_columns(keys: Reading) -> list[str]:
    """The columns that add up over rows. A row per subject has none."""
    by_subject = not keys.trials and (keys.model != "poisson" or keys.success_value is not None)
    counts = _named(*_count_columns(keys), keys.exposure)
    return [name for name in counts if not (by_subject and name == keys.response)]


def outcome_columns(keys: Reading) -> list[str]:
    means = (arm.mean for arm in (keys.treated, keys.control) if arm)
    return in_file(keys, _named(keys.response, *means))


@dataclass(frozen=True)
class Roles:
    """How to parse the file's columns. One column may be read both as text and as numbers."""

    labels: list[str]
    categories: list[str]
    numeric: list[str]
    counts: list[str]
    binary: str | None  # the outcome, if each row is one success or failure


def roles_in(table: Table, keys: Reading) -> Roles:
    def is_text(name: str) -> bool:
        numeric = looks_numeric(table.cells[name], missing_words(keys, name))
        return not (numeric or times.kind_of(table, name, keys))

    formula = keys.parsed_formula if keys.formula else None
    undecided = formula.bare if formula else keys.covariates
    computed_with = formula.in_arithmetic if formula else ()
    categories = list(keys.named_categories)
    categories += [n for n in undecided if is_text(n) or looks_banded(table.cells[n])]
    numeric = [*(name for name in undecided if name not in categories), *computed_with]
    numeric = in_file(keys, [*_number_columns(keys), *numeric, *keys.check_trend])
    categories += formula.categories if formula else ()
    response = str(keys.response)
    is_as_filed = response in table.cells
    if keys.categories:
        categories.append(response)
    elif keys.family == "ordinal" and is_as_filed and is_text(response):
        raise UserError(
            f"{table.place.file}, column {response!r}: it holds words, so list them from the "
            "lowest to the highest as `categories`."
        )
    counts = _count_columns(keys)
    is_binary = response in counts and not keys.trials and is_as_filed
    if is_binary and keys.model == "poisson" and keys.success_value is None:
        is_binary = is_text(response)
    binary = response if is_binary else None
    # Only a column that is itself a count must be whole: in I(weight > 2.5) it is not.
    whole = [name for name in counts if name in table.cells]
    whole += formula.outcome_columns if formula and formula.failures else ()
    return Roles(_label_columns(keys), categories, numeric, whole, binary)


def model_of_keys(keys: Reading) -> Model:
    """As far as reading needs it, for an analysis with no formula."""
    return named_model(
        str(keys.model),
        keys.group,
        slopes=keys.varying,
        fixed=keys.covariates,
        correlated=keys.correlated,
    )
