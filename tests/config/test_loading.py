import json
import re
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
import yaml

from partialpool.config import Analysis, Config, Names, limits, load_config, sections
from partialpool.errors import UserError
from partialpool.model.description import GroupTerm, Model
from partialpool.model.simulation_plan import SimulationPlan
from partialpool.sampler.settings import SamplerSettings

ROOT = Path(__file__).parents[2]
EXAMPLES = yaml.safe_load((ROOT / "config/config.yaml").read_text("utf-8"))
FILE = "data: d.csv, group: g"
BINOMIAL = f"model: binomial, {FILE}, successes: y"
NORMAL = f"model: normal, {FILE}, outcome: y"
REGRESSION = f"model: regression, {FILE}, outcome: y"


def load(keys, top=""):
    return load_config(yaml.safe_load(f"{top}\nanalyses: {{a: {{{keys}}}}}")).analyses["a"]


def test_the_examples():
    analyses = load_config(EXAMPLES).analyses
    lines, trial = analyses["simulated_lines"], analyses["clinical_trial"]
    assert lines.description() == Model(
        "gaussian",
        (GroupTerm("group", ("intercept", "x"), "normal", False),),
        (),
        lines.priors,
        None,
        True,
    )
    assert lines.simulation_plan() == SimulationPlan((75,), 5, lines.simulate.truth, False)
    assert trial.description().terms == (
        GroupTerm("region"),
        GroupTerm("centre", population="beta"),
    )
    assert trial.names() == Names("centre", "region", "survived", "patients")


def test_an_analysis_overrides_the_top_level_key_by_key():
    top = "seed: 5\nsampler: {chains: 2, draws: 1e3}\nrecover: {replicates: 9}"
    analysis = load(f"{BINOMIAL}, sampler: {{chains: 4}}, recover: {{sizes: 3}}", top)
    assert analysis.sampler_settings() == SamplerSettings(chains=4, draws=1000)
    assert (analysis.seed, analysis.recover.replicates, analysis.recover.sizes) == (5, 9, (3,))
    assert load(f"{BINOMIAL}, seed: 1", top).seed == 1


def test_reading_holds_only_what_reading_depends_on():
    others = "seed: 2, better: lower, baseline: 007, predict: p.csv, priors: {rate: 'beta(1, 2)'}"
    expected = {"model": "binomial", "data": "d.csv", "group": ["g"], "successes": "y"}
    assert load(f"{BINOMIAL}, {others}").reading() == expected


def test_what_yaml_does_to_unquoted_values():
    analysis = load(
        f"{BINOMIAL}, by: 2020, threshold: 1e-5, success_value: yes, baseline: 2024-01-31"
    )
    assert (analysis.by, analysis.threshold) == (("2020",), 1e-5)
    assert (analysis.success_value, analysis.baseline) == (True, ("2024-01-31",))


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        (f"{BINOMIAL}, trails: n", "a.trails: Unknown key. Did you mean 'trials'?"),
        (f"{BINOMIAL}, sampler: {{draw: 1}}", "a.sampler.draw: Unknown key. Did you mean 'draws'?"),
        (f"{BINOMIAL}, sampler: {{adapt_delta: 1}}", "adapt_delta: This must be less than 1"),
        (f"{BINOMIAL}, better: low", "a.better: 'low' is not a valid value. Did you mean 'lower'?"),
        (f"{BINOMIAL}, trials: no", "a.trials: YAML read this as False"),
        (f"{BINOMIAL}, seed: yes", "a.seed: A number is needed"),
        (f"{BINOMIAL}, threshold: .nan", "a.threshold: This must be a finite number"),
        (f"{BINOMIAL}, encoding: ansii", "a.encoding: 'ansii' is not an encoding"),
        (f"{BINOMIAL}, covariates: [age]", "`model: logistic`"),
        (f"{BINOMIAL}, se: s", "a.se: This key does not apply to `model: binomial`"),
        (f"{BINOMIAL}, priors: {{rat: flat}}", "Did you mean 'rate'?"),
        (f"{BINOMIAL}, priors: {{rate: flat}}", "a.priors.rate: 'flat' is not a prior"),
        (f"{BINOMIAL}, priors: {{rate: beta(1, 1)}}", "in quotes"),
        (f"{BINOMIAL}, simulate: {{groups: 3, size: 2}}", "either `data`"),
        (f"model: poisson, {FILE}", "a.events: This key is required"),
        (f"{NORMAL}, se: s, known_sd: 2", "only one of `se` and `known_sd`"),
        (f"{NORMAL}, se: s, dispersion: false, priors: {{sigma: flat}}", "has no sigma"),
        (f"{NORMAL}, covariates: [y]", "already used as `outcome`"),
        (f"{NORMAL}, reference: {{k: a}}", "not among the `covariates`"),
        (f"model: normal, {FILE}, measure: mean_difference", "needs `treated: {mean:"),
        (f"{REGRESSION}, varying: [a, b, c, d, e, f, h, i]", "At most 7 slopes"),
        ("model: poisson, data: d.csv, group: [a, b, c], events: y", "takes (1 | a/b/c)"),
        ("model: binomial, simulate: {groups: 1e6, size: 2}", "200,000 groups"),
        ("model: binomial, simulate: {groups: 3, size: 2, truth: {rate: 2}}", "between 0 and 1"),
    ],
)
def test_refusals_name_the_key_and_the_cure(keys, words):
    with pytest.raises(UserError, match=re.escape(words)):
        load(keys)


@pytest.mark.parametrize("name", ["../up", "a/b", ".hidden", "two words", "index.html", "FINE"])
def test_names_must_be_safe_folders(name):
    analysis = yaml.safe_load(f"{{{BINOMIAL}}}")
    with pytest.raises(UserError, match="folder"):
        load_config({"analyses": {"fine": analysis, name: analysis}})


def test_an_empty_key_is_absent():
    assert load(f"{BINOMIAL}, priors: , covariates: ", "sampler:") == load(BINOMIAL)


def test_bracketed_priors():
    priors = {"tau[x]": "flat", "coef[k=a b]": "normal(0, 1)", "rho[intercept,x]": "lkj(2)"}
    analysis = load(f"{REGRESSION}, varying: x, covariates: k, priors: {json.dumps(priors)}")
    assert analysis.description().priors == priors


def test_nothing_heavy_is_imported():
    code = (
        "import sys, partialpool.config; print({'numpy', 'pandas', 'pyarrow'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_the_readme_has_every_key_and_no_other():
    keys = {*Config.model_fields, *Analysis.model_fields}
    for name in ("sampler", "recover", "calibrate", "simulate", "arm"):
        keys |= {f"{name}.{key}" for key in getattr(sections, name.title()).model_fields}
    keys |= {f"treated.{key}" for key in sections.ArmColumns.model_fields}
    tables = re.findall(r"\| Key \|.*?\n\n", (ROOT / "config/README.md").read_text("utf-8"), re.S)
    first_cells = re.findall(r"^\|(.*?)\|", "".join(tables), re.M)
    assert set(re.findall(r"`(.*?)`", "".join(first_cells))) == keys


def test_the_documented_limits_are_the_real_ones():
    page = (ROOT / "docs/input.md").read_text("utf-8")
    stated = set(re.findall(r"\| ([\d,]+) \|\n", page))
    assert stated == {f"{value:,}" for name, value in vars(limits).items() if name.isupper()}


def test_the_schema_is_current_and_accepts_the_examples():
    schema = json.loads((ROOT / "config/schema.json").read_text("utf-8"))
    for name, model in (("Analysis", Analysis), ("Sampler", sections.Sampler)):
        assert list(schema["$defs"][name]["properties"]) == list(model.model_fields)
    assert list(schema["properties"]) == list(Config.model_fields)
    jsonschema.validate(EXAMPLES, schema)
