import pytest

from partialpool.engines.choice import choose_engine
from partialpool.errors import UserError
from partialpool.model.description import GroupTerm, Model


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (Model("gaussian", (GroupTerm("school"), GroupTerm("class"))), "by school and a normal"),
        (Model("binomial", (GroupTerm("g", ("intercept", "x")),)), "intercept and x by g"),
        (Model("binomial", (GroupTerm("g", population="beta"),), ("age",)), "no covariates"),
    ],
)
def test_a_model_that_no_engine_can_verify_is_refused_with_the_reason(model, words):
    with pytest.raises(UserError, match=words):
        choose_engine(model)
