import numpy as np
import pytest
from scipy.special import ndtr

from partialpool.integrate import importance
from partialpool.integrate.adaptive import Mixture, adapt
from partialpool.integrate.modes import Mode


@pytest.mark.parametrize("sd", [0.002, 0.02, 0.5])
def test_the_lower_tail_of_a_well_determined_sd_gets_its_mass(sd):
    def density(nodes):
        return -((nodes / sd) ** 2).sum(axis=1) / 2

    rng = np.random.default_rng(1)
    proposal = adapt(density, Mode(np.zeros(2), 0.0, sd**2 * np.eye(2)), 2, 8000, rng)
    assert isinstance(proposal, Mixture)
    rule = importance.integrate(density, proposal, 8192, rng, least=8192).rule
    below = rule.nodes < -2.5 * sd
    error = np.sqrt(rule.weights**2 @ below)
    assert (error < 0.002).all()
    assert (np.abs(rule.weights @ below - ndtr(-2.5)) < 4 * error).all()
