import pandas as pd
import pytest
import xarray as xr

from tests.support.formulas import table_of


@pytest.mark.system
def test_each_value_of_a_formula_has_its_effects_workbook_and_draws(project):
    table_of("cake").query("recipe != 'C'").to_csv(project / "data/cake.csv")
    keys = {"formula": "angle ~ temp + (1 | replicate)", "by": "recipe", "focus": "temp"}
    project.configure(lambda c: c.update(analyses={"cake": keys | {"data": "data/cake.csv"}}))
    project.run()
    folder = project / "results/cake"
    effects = pd.read_csv(folder / "effects.csv")
    slopes = pd.read_csv(folder / "population.csv").query("parameter == 'coef[temp]'")
    assert list(effects["recipe"] + " " + effects["predictor"]) == ["A temp", "B temp"]
    assert list(effects["q50"]) == list(slopes["q50"])
    sheets = pd.read_excel(folder / "results.xlsx", None, engine="openpyxl")
    assert list(sheets) == ["groups", "population", "effects", "cautions", "verdicts"]
    assert [sheets[name]["parameter"][0] for name in list(sheets)[:3]] == [
        "theta",
        "overall",
        "slope",
    ]
    with xr.open_datatree(folder / "posteriors/2-B.nc") as tree:
        assert tree.posterior["theta|replicate"].sizes["replicate"] == 15
