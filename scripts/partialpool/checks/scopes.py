"""What a check compares: a factor's levels, their slopes, or the rows within them."""

from dataclasses import dataclass

from partialpool.model.description import Model

GROUPS, SLOPES, PARENTS = "between groups", "between slopes", "between parents"
WITHIN = "within groups"
_SUBJECTS = {GROUPS: "{groups}", SLOPES: "slopes", PARENTS: "parent groups", WITHIN: "rows"}


@dataclass(frozen=True)
class Scope:
    kind: str
    factor: int  # its position among the model's terms
    name: str = ""  # the factor's, unless its levels are what the report calls the groups
    column: str = ""  # of a formula, whose slopes are compared

    @classmethod
    def of(cls, model: Model, kind: str, factor: int, column: str = "") -> Scope:
        factor %= len(model.terms)
        is_lead = factor == model.lead % len(model.terms)
        return cls(kind, factor, "" if is_lead else model.terms[factor].factor, column)

    @property
    def label(self) -> str:
        if self.column:
            return f"{SLOPES} of {self.column}" + f" by {self.name}" * bool(self.name)
        return self.kind.replace("groups", f"levels of {self.name}") if self.name else self.kind

    @property
    def columns(self) -> dict[str, str]:
        """The fields of `worded` that name a user's column."""
        return {key: own for key, own in (("factor", self.name), ("slope", self.column)) if own}

    def worded(self, template: str) -> str:
        """With {subject}, {group} and {groups} made those of this scope."""
        subject = "{groups}' effects of {slope}" if self.column else _SUBJECTS[self.kind]
        if self.column and self.name:
            subject = "effects of {slope} by {factor}"
        template = template.replace("{subject}", subject)
        if not self.name:
            return template
        return template.replace("{groups}", "levels of {factor}").replace(
            "{group}", "level of {factor}"
        )
