import numpy as np
import polars as pl
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from lightrec.data import Ids
from lightrec.data.ids import other_spellings


@pytest.mark.parametrize("repeats", [0, 1, 1000])
def test_rows_are_found_however_many_are_asked_for(repeats):
    ids = Ids(["7", "007", "NA"])
    rows = ids.rows(["NA", "7.0", "007", "7", None] * repeats)
    assert rows.tolist() == [2, -1, 1, 0, -1] * repeats
    assert ids.at(rows[rows >= 0]).to_list() == ["NA", "007", "7"] * repeats


def test_a_run_that_stored_whole_numbers_with_a_point_finds_them_without():
    assert Ids(["12.0", "17850.0"]).rows(["17850", "12.0", "012"]).tolist() == [1, 0, -1]


def test_ids_can_be_iterated():
    ids = Ids(["7", "007"])
    assert list(ids) == ["7", "007"] and "007" in ids and Ids(ids) == ids


@pytest.mark.parametrize(
    "values",
    [
        [1.0, 2.5, 17850.0, 3],
        np.float32([1, 2.5, 17850, 3]),
        pl.Series([1.0, 2.5, 17850, 3]),
        torch.tensor([1, 2.5, 17850, 3]),
    ],
)
def test_a_float_finds_the_id_that_a_frames_column_would_give_or_else_its_own_spelling(values):
    assert Ids(["1.0", "1", "2.5", "17850.0", "3"]).rows(values).tolist() == [1, 2, 3, 4]


@settings(max_examples=15)
@given(st.lists(st.text(max_size=4), min_size=1), st.lists(st.text(max_size=4)), st.sampled_from([1, 1001]))
def test_any_text_is_an_id_that_finds_its_own_row_and_no_other(column, others, repeats):
    ids = Ids.of(pl.Series(column))
    assert ids.to_list() == sorted(set(column), key=lambda one: (len(one.encode()), one))
    assert ids.at(ids.rows(pl.Series(column * repeats))).to_list() == column * repeats
    assert (ids.rows(others * repeats) >= 0).tolist() == [one in column for one in others] * repeats


@given(st.integers(0, 10**20), st.permutations(["{}", "{}.0", "00{}"]))
def test_a_number_in_another_spelling_is_traced_to_the_known_one(number, spellings):
    logged, missed = (spelling.format(number) for spelling in spellings[:2])
    asked = pl.Series(["x", missed, str(number + 1)])
    assert list(other_spellings(asked, Ids([logged, "y"]))) == [(logged, missed, 1)]
