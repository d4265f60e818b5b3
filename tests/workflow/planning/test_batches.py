import pytest

from partialpool.workflow.batches import split


@pytest.mark.parametrize(
    ("rows", "count"),
    [([8], 1), ([8] * 2, 1), ([8] * 200, 9), ([8] * 10_000, 58), ([10**6] * 3, 3)],
)
def test_batches_follow_the_size_of_the_data_and_hold_each_fit_once(rows, count):
    batches = split(rows)
    assert len(batches) == count
    assert [position for batch in batches for position in batch.positions] == [*range(len(rows))]
    assert sum(batch.rows for batch in batches) == sum(rows)


def test_a_large_fit_does_not_hold_up_the_small_ones():
    assert range(5, 6) in [batch.positions for batch in split([8] * 5 + [10**6] + [8] * 5)]
