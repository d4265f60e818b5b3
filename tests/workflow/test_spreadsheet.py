import pandas as pd

from partialpool.workflow.spreadsheet import reader_first


def test_a_sheet_opens_on_rates_and_ratios_and_not_on_their_logarithms():
    table = pd.DataFrame({"group": list("abab"), "parameter": ["effect"] * 2 + ["theta"] * 2})
    shown = reader_first(table.assign(mean=range(4), ratio_q50=1, oe_ratio_q50=1), "theta")
    assert list(shown["mean"]) == [2, 3, 0, 1]
    assert list(shown.columns) == ["group", "parameter", "ratio_q50", "mean", "oe_ratio_q50"]
