from pathlib import Path

import pandas as pd
import pytest

from benchmarks.trust.fitting import family_of

DATA = Path(__file__).parents[2] / "data"


@pytest.fixture(scope="session")
def rats():
    table = pd.read_csv(DATA / "rat_tumours.csv")
    return lambda **priors: family_of("binomial", table.tumours, table.rats, priors=priors)


@pytest.fixture(scope="session")
def schools():
    def build(count=8, **priors):
        table = pd.read_csv(DATA / "eight_schools.csv")[:count]
        return family_of("normal", table.effect, se=table.se, priors=priors)

    return build
