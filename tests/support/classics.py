from pathlib import Path

import pandas as pd
import pytest

from tests.support.fitting import engine_of

DATA = Path(__file__).parents[2] / "data"


@pytest.fixture(scope="session")
def rats():
    table = pd.read_csv(DATA / "rat_tumours.csv")
    return lambda **priors: engine_of("binomial", table.tumours, table.rats, priors=priors)


@pytest.fixture(scope="session")
def schools():
    def build(count=8, **priors):
        table = pd.read_csv(DATA / "eight_schools.csv")[:count]
        return engine_of("normal", table.effect, se=table.se, priors=priors)

    return build
