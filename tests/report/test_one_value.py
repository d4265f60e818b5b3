"""A quantity that a report shows twice has one value, and that value is the one in the tables."""

import re
from collections import defaultdict

import numpy as np
import pytest
from scipy.special import expit

from partialpool.figures.forest import forest
from partialpool.figures.view import FitView
from tests.report.conftest import formula_record
from tests.support.every_model import ANALYSES

SLOW = ("binomial", "poisson", "logistic", "dispersed", "nested")
NUMBER = r"(?<![\w.])[−+]?\d[\d,]*(?:\.\d+)?"
QUANTILES = ["q50", "q2.5", "q97.5"]


def numbers_in(text):
    return re.findall(NUMBER, re.sub(r"95% (prediction )?interval|per [\d,]+|“.*?”", "", text))


def is_rounding_of(text, value):
    digits = text.replace(",", "").replace("−", "-")
    whole, _, decimals = digits.partition(".")
    step = 10.0 ** -len(decimals)
    if not decimals and float(whole):  # 14,500 may be rounded to hundreds
        step = 10.0 ** (len(whole) - len(whole.rstrip("0")))
    return abs(float(digits) - value) <= 0.500001 * step


class Sightings:
    """Each quantity's estimate, lower limit and upper limit, as written in each place."""

    def __init__(self):
        self.texts = defaultdict(list)

    def add(self, key, *texts, start=0):
        found = numbers_in(" ".join(texts))
        assert found, (key, texts)
        for part, text in enumerate(found, start):
            self.texts[key, part].append(text)

    def check(self, key, values, places=1):
        """`values` are from the tables, in the reader's unit."""
        for part, value in enumerate(values):
            texts = self.texts.pop((key, part))
            assert len(set(texts)) == 1 and is_rounding_of(texts[0], value), (key, texts, value)
            assert part or len(texts) >= places, (key, texts)


def readers_unit(keys, opening):
    """Functions from the tables' scale, for a value and for a difference."""
    measure = keys.get("measure", "")
    if measure.startswith("log_"):
        return np.exp, np.exp
    if measure == "correlation":
        return np.tanh, np.asarray
    factor = 100 if keys["model"] in ("binomial", "logistic") or measure == "risk_difference" else 1
    if per := re.search(r"per ([\d,]+) ", opening):
        factor = int(per[1].replace(",", ""))
    return (lambda values: factor * np.asarray(values),) * 2


def percent_in(text):
    return re.fullmatch(r"[<>]?([\d.]+)%", text)[1]


@pytest.mark.parametrize(
    "name",
    [pytest.param(n, marks=pytest.mark.system) if n.startswith(SLOW) else n for n in ANALYSES],
)
def test_a_quantity_has_one_value_wherever_it_appears(analyse, publish, name):
    table, keys = ANALYSES[name](np.random.default_rng(1))
    keys = {"group": "g", "better": "higher", "sampler": {"draws": 1000}} | keys
    factors = np.atleast_1d(keys["group"])
    keys["baseline"] = [str(table[column].iloc[0]) for column in factors]
    record = analyse(table, **keys)
    page, fit, seen = publish(record), next(record.fits()), Sightings()
    view, opening = FitView(record.analysis, fit), page.text("answer")
    term, likelihood = view.headline.term, view.model.likelihood
    value, difference = readers_unit(keys, opening)
    of_steps = np.exp if likelihood.ratio_name else difference
    groups = fit.answer.groups.query("parameter == @term.name").set_index(np.array(view.labels))
    population = fit.answer.population.set_index("parameter")[QUANTILES].T
    inner, tables = list(groups.index[view.groups.units]), list(page.tables())

    def rows_under(heading):
        """Of the first table of the inner groups that has this column, by label."""
        found = (own for own in tables if heading in own and set(own.iloc[:, 0]) == set(inner))
        own = next(found)
        return own.set_index(own.columns[0])

    # The sentences.
    def said(pattern):
        return re.search(pattern, opening).groups()

    bracket = r" \(95% interval [^)]*\)"
    seen.add(term.overall, *said(rf"Across .*?, the overall .*? is (\S+{bracket})"))
    seen.add(term.spread, *said(r"(?:typically by|estimated at) (.*?) either way \(.*?; (.*?)\)"))
    seen.add("new", *said(r"expect .*a true .*? of (\S+ to \S+)[^(]*\(95% prediction"), start=1)
    for label, text in re.findall(
        r"“([^”]*)” \(([^)]*)\)",
        " ".join(re.findall(r"clearly (?:above|below) the overall.*?[)e]\. ", opening)),
    ):
        seen.add(("estimate", label), text)
    label, chance = said(
        r"“([^”]*)”(?: has the best .*? with probability|, has a probability of) (\S+%)"
    )
    assert chance == rows_under("Rank").loc[label, "Chance highest (best)"]
    assert f"{chance}." in page.text("decisions")
    leader, chance = re.match(
        r".*?(?:^|the nearest, )“([^”]*)”.*? with probability (\S+%)", opening
    ).groups()
    own, base, gaps = said(r"Its .*? is (\S+) against (\S+): (.*?\))\. ")
    seen.add(("estimate", leader), own)
    seen.add(("estimate", " / ".join(keys["baseline"])), base)
    for key, text in zip(("difference", "lift"), gaps.split(", or ")[::-1], strict=False):
        seen.add((key, leader), text)

    # The tables.
    estimates, against = rows_under("Pooled estimate"), rows_under("Chance beats baseline")
    assert against.loc[leader, "Chance beats baseline"] == chance
    for label in inner:
        seen.add(("estimate", label), *estimates.loc[label, ["Pooled estimate", "95% interval"]])
        seen.add(("estimate", label), against.loc[label].iloc[0])
        row = groups.loc[label]
        assert estimates.loc[label, "Stands out"] == row["stands_out"]
        ranks = rows_under("Rank").loc[label]
        seen.add("rank", ranks["Rank"])
        seen.check("rank", row[[f"rank_from_best_{q}" for q in QUANTILES]])
        chances = {
            ranks["Chance highest (best)"]: "p_best",
            ranks["Chance above overall"]: "p_above_population",
        }
        if against.loc[label, "Result"] != "baseline":
            chances[against.loc[label, "Chance beats baseline"]] = "p_beats_baseline"
            cells = against.loc[label].iloc[1 : against.columns.get_loc("Chance beats baseline")]
            for key, text in zip(("difference", "lift"), cells[::-1], strict=False):
                seen.add((key, label), text)
            gap = row[[f"vs_baseline_{q}" for q in ("mean", "q2.5", "q97.5")]].astype(float)
            seen.check(("difference", label), difference(gap), 1 + (label == leader))
            if len(cells) == 2:
                seen.check(
                    ("lift", label),
                    100 * row[[f"lift_{q}" for q in QUANTILES]],
                    1 + (label == leader),
                )
        for text, column in chances.items():
            assert is_rounding_of(percent_in(text), np.clip(100 * row[column], 0.1, 99.9))
    parameters = page.table("Meaning").set_index("Parameter")
    for parameter, row in parameters.iterrows():
        seen.add(parameter, row["Median"], row["95% interval"])
    predictions = page.table("95% prediction interval")
    new = predictions[predictions["Quantity"] == f"True {view.headline.short}"].iloc[-1]
    seen.add("new", new["Estimate"], new["95% prediction interval"])
    coefficients = [f"coef[{covariate.name}]" for covariate in view.data.covariates]
    for place, parameter in enumerate(coefficients):
        if likelihood.ratio_name:
            seen.add(parameter, *page.table("Covariate").iloc[place, -2:])
            continue
        covariate, effects = view.data.covariates[place], page.table("Effect")
        change = f"for “{covariate.level}” in place" if covariate.level else "for one unit more"
        is_own = effects["Effect"].str.match(f"{covariate.column}: (difference|change) {change}")
        own = effects[is_own].iloc[0]
        seen.add(parameter, own["Estimate"], own["95% interval"])
    by_meaning = {f"the {words}".lower(): own for own, words in parameters["Meaning"].items()}
    for answer, text in page.table("As fitted")[["Answer", "As fitted"]].to_numpy():
        if answer.lower() in by_meaning:
            seen.add(by_meaning[answer.lower()], text)
        elif answer.startswith(f"The {view.headline.short} of a new"):
            seen.add("new", text)
        elif named := re.fullmatch(f"The {view.headline.short} of “(.*)”", answer):
            seen.add(("estimate", named[1]), text)

    # The numbers beside the forest plot.
    (chart,), beside = forest(view), defaultdict(list)
    for text in chart.sheet.axes[-1].texts:
        beside[text.get_position()[1]].append(text.get_text())
    for label, text in (row for row in beside.values() if len(row) == 2):
        key = term.overall if label == "Overall" else ("estimate", label)
        seen.add("new" if label.startswith("A new") else key, text)

    seen.check(term.overall, value(population[term.overall]), places=3)
    of_spread = of_steps if view.model.has_normal_effects else difference
    seen.check(term.spread, of_spread(population[term.spread]), places=3)
    seen.check("new", value(fit.findings.new_group(term.name)[QUANTILES].astype(float)), places=2)
    for parameter in coefficients:
        seen.check(parameter, of_steps(population[parameter]), places=3)
    for label in inner:
        seen.check(
            ("estimate", label),
            value(groups.loc[label, ["mean", "q2.5", "q97.5"]].astype(float)),
            2,
        )
    if likelihood.ratio_name and "mu" in population and "expected" not in keys:
        seen.check("mu", value((expit if likelihood.has_trials else np.exp)(population["mu"])))
    for key, texts in seen.texts.items():  # the parents, the intercepts and the other parameters
        assert len(set(texts)) == 1, (key, texts)


@pytest.mark.parametrize(
    ("name", "focus"),
    [
        ("Pastes", None),
        ("Penicillin", None),
        ("BodyWeight", "Diet"),
        ("sleepstudy, logged", "Days"),
        ("wine", "temp"),
        ("cbpp", "period"),
        ("Orange", None),
    ],
)
def test_a_formulas_quantity_has_one_value_wherever_it_appears(publish, name, focus):
    record = formula_record(name, focus=focus)
    page, fit, seen = publish(record), next(record.fits()), Sightings()
    view, opening = FitView(record.analysis, fit), page.text("answer")
    population = fit.answer.population.set_index("parameter")[QUANTILES].T
    unit = 100 if view.model.likelihood.has_trials else 1
    of_steps = np.exp if view.model.likelihood.ratio_name else np.asarray
    for parameter, row in page.table("Meaning").set_index("Parameter").iterrows():
        assert row["Meaning"] != "Parameter"
        seen.add(parameter, row["Median"], row["95% interval"])

    shares = [own for own in population if own.startswith("share[")]
    said = re.findall(r"(\S+% \([^)]*\)) (?:lies )?(?:between|in chance)", opening)
    for parameter, text in zip(shares, said, strict=True):
        seen.add(parameter, text)
        seen.check(parameter, 100 * population[parameter], places=2)
    seen.add("overall", re.search(r"Across .*?, the overall .*? is (\S+ \([^)]*\))", opening)[1])

    for panel in view.panels:
        factor, noun = panel.model.groups.factor, panel.groups.noun
        tables = page.tables(f"groups{panel.suffix}")
        beside = {}
        for chart in forest(panel):
            texts = defaultdict(list)
            for text in chart.sheet.axes[-1].texts:
                texts[text.get_position()[1]].append(text.get_text())
            beside[chart.name] = [row for row in texts.values() if len(row) == 2]
        for label, text in beside[f"forest{panel.suffix}"]:
            key = panel.headline.term.overall if label == "Overall" else (factor, "theta", label)
            seen.add((factor, "new") if label.startswith("A new") else key, text)
        for quantity, table in zip(panel.quantities[::-1], tables, strict=False):
            term, shown = quantity.term, of_steps if quantity.step else lambda v: unit * v
            rows = fit.answer.groups.query("factor == @factor and parameter == @term.name")
            rows = rows.set_index("group")[["mean", "q2.5", "q97.5"]]
            assert sorted(table.iloc[:, 0]) == sorted(rows.index)
            for label, *texts in table.iloc[:, :3].to_numpy():
                seen.add((factor, term.name, label), *texts)
                seen.check((factor, term.name, label), shown(rows.loc[label]))
            seen.check(
                term.overall, shown(population[term.overall]), 1 + (term.overall == "overall")
            )
        pattern = rf"a new {noun.one}[^,]*, expect .*?a true (?:mean|rate) of (\S+ to \S+)"
        section = opening if panel.leads else page.text(f"groups{panel.suffix}")
        seen.add((factor, "new"), re.findall(pattern, section)[-1], start=1)
        predictions = page.table("95% prediction interval")
        is_own = predictions["For"].str.startswith(f"A new {noun.one}")
        new = predictions[is_own & (predictions["Quantity"] == f"True {panel.headline.short}")]
        seen.add((factor, "new"), *new.iloc[0, -2:])
        expected = fit.findings.new_group("theta", factor)[QUANTILES].astype(float)
        seen.check((factor, "new"), unit * expected)

    effects = fit.effects.table.query("category == '' and parameter != 'joint_test'")
    if len(effects):
        table = page.table("Effect")
        table = table[~table["Effect"].str.contains(": joint test")]
        order = effects.sort_values("predictor", key=lambda own: own != focus, kind="stable")
        for (_, row), (_, cells) in zip(order.iterrows(), table.iterrows(), strict=True):
            seen.add("effect", cells["Estimate"], cells["95% interval"])
            factor = 1 if row["parameter"] == "ratio" else unit
            seen.check("effect", factor * row[QUANTILES].astype(float))
            is_change = row["parameter"] in ("difference", "slope") and not row["within"]
            if is_change and row["predictor"] == focus:
                assert re.search(
                    re.escape(cells["Estimate"])
                    + r" \((95% interval )?"
                    + re.escape(cells["95% interval"]),
                    opening.partition(" Across ")[0],
                )
    for key, texts in seen.texts.items():
        assert len(set(texts)) == 1, (key, texts)
