"""A formula's predictors, columns and slopes in the reader's words."""

from dataclasses import dataclass

from partialpool.config import Analysis
from partialpool.figures.scales import amount
from partialpool.figures.words import called, listed, quoted
from partialpool.model.coding import Coding, Column, Variable


@dataclass(frozen=True)
class Step:
    """The change in a predictor that a `slope[...]` of groups.csv is the effect of."""

    of: str  # a column, or an expression such as log(x)
    columns: tuple[str, ...]  # the user's columns in that
    level: str | None = None  # a category, and the one whose place it takes
    reference: str | None = None

    def words(self, analysis: Analysis) -> str:
        if self.level is None:
            return f"one unit more of {called(analysis, self.of)}"
        return f"{quoted(self.level)} in place of {quoted(str(self.reference))}"


def step_of(coding: Coding, slope: str) -> Step:
    name = slope.removeprefix("slope[").removesuffix("]")
    for variable in coding.variables:
        columns = variable.expression.columns
        if variable.levels and name in variable.parts:
            level = variable.levels[variable.parts.index(name)]
            return Step(variable.name, columns, level, variable.levels[0])
        if name == variable.name:
            return Step(name, columns)
    return Step(name, (name,))


def _part_words(analysis: Analysis, variable: Variable, part: int) -> str:
    if variable.levels:
        return f"{called(analysis, variable.name)} = {quoted(variable.levels[part])}"
    return called(analysis, variable.parts[part])


def column_words(analysis: Analysis, coding: Coding, column: Column) -> str:
    """Such as `“Time” × “Diet” = “2”`."""
    parts = (_part_words(analysis, coding.variables[at], part) for at, part in column.parts)
    return " × ".join(parts)


def origin_words(analysis: Analysis, coding: Coding, columns: tuple[Column, ...]) -> str:
    """Where the intercept beside these columns holds, as a clause that opens with a space."""
    places = dict.fromkeys(at for column in columns for at in column.variables)
    parts = [
        f"{called(analysis, own.name)} is "
        + (quoted(own.levels[0]) if own.levels else amount(own.centre))
        for own in (coding.variables[at] for at in places)
    ]
    if len(parts) > 2:
        return " at the predictors' reference values"
    return f" where {listed(parts)}" if parts else ""
