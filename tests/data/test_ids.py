import pytest

from lightrec.data import Ids


@pytest.mark.parametrize("repeats", [0, 1, 1000])
def test_rows_are_found_however_many_are_asked_for(repeats):
    ids = Ids(["7", "007", "NA"])
    rows = ids.rows(["NA", "7.0", "007", "7", None] * repeats)
    assert rows.tolist() == [2, -1, 1, 0, -1] * repeats
    assert ids.at(rows[rows >= 0]).to_list() == ["NA", "007", "7"] * repeats
