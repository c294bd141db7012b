import numpy as np
import polars as pl
import pytest
import torch

from lightrec.data import Ids


@pytest.mark.parametrize("repeats", [0, 1, 1000])
def test_rows_are_found_however_many_are_asked_for(repeats):
    ids = Ids(["7", "007", "NA"])
    rows = ids.rows(["NA", "7.0", "007", "7", None] * repeats)
    assert rows.tolist() == [2, -1, 1, 0, -1] * repeats
    assert ids.at(rows[rows >= 0]).to_list() == ["NA", "007", "7"] * repeats


def test_ids_can_be_iterated():
    ids = Ids(["7", "007"])
    assert list(ids) == ["7", "007"] and "007" in ids and Ids(ids) == ids


@pytest.mark.parametrize(
    "given",
    [
        [1.0, 2.5, 17850.0, 3],
        np.float32([1, 2.5, 17850, 3]),
        pl.Series([1.0, 2.5, 17850, 3]),
        torch.tensor([1, 2.5, 17850, 3]),
    ],
)
def test_a_float_finds_the_id_that_a_frames_column_would_give_or_else_its_own_spelling(given):
    assert Ids(["1.0", "1", "2.5", "17850.0", "3"]).rows(given).tolist() == [1, 2, 3, 4]
