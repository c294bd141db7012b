"""`data.where` and `--where` are one language."""

import warnings

import polars as pl
import pytest
import torch

from lightrec import LightrecError, LightrecWarning
from lightrec.data import Ids
from lightrec.data.features.kinds import holds_tags, recognised
from lightrec.data.io.conditions import meets
from lightrec.data.io.lookups import ID
from lightrec.data.io.reading import Reading
from lightrec.data.io.roles import Columns
from lightrec.serving.catalog import Catalog

CODES = ["POST", *map(str, range(1, 20))]


def in_a_log(where, cells):
    log = pl.DataFrame({"user": "a", "item": range(len(cells)), "x": cells})
    parts, _ = Reading("table", Columns(), None, None, None, where).read({"train": log})
    return [int(item) for item in parts["train"]["item"]]


def in_a_catalogue(where, cells):
    ids = list(map(str, range(len(cells))))
    catalog = Catalog(Ids(ids), None, torch.zeros(len(ids)), pl.DataFrame({ID: ids, "x": cells}))
    return catalog.meeting(where).nonzero()[:, 0].tolist()


@pytest.mark.parametrize("meeting", [in_a_log, in_a_catalogue])
@pytest.mark.parametrize(
    ("where", "cells", "expected", "warning"),
    [
        ("x < 20", ["$12.50", "N/A", "$100"], [0], None),
        ("x > 2", ["1", "2,5", "1.234,5"], [1, 2], None),
        ("x IS NULL", ["1", "NULL", None], [1, 2], None),
        ("x = 'NA'", ["NA", "NA"], [0, 1], None),
        ("x = 'N/A'", ["1", "N/A"], [1], None),
        ("x > 0 OR x IS NULL", ["N/A", None], [0, 1], None),
        ("x = 9007199254740993", ["9007199254740992", "9007199254740993", "-"], [1], None),
        ("x > '2024-01-01'", ["31/03/2024", "N/A", "0000-00-00", "13/12/2023"], [0], None),
        ("x <> 'NULL'", ["2024-03-31", "NULL"], [0], None),
        ("x = 'POST'", CODES, [0], None),
        ("x IS NOT NULL", CODES, list(range(20)), None),
        ("1 = 1", ["a", "b"], [0, 1], None),
        ("x < 2", CODES, [1], "needs numbers in x.*'POST'"),
    ],
)
def test_a_condition_means_the_same_for_a_log_and_a_catalogue(meeting, where, cells, expected, warning):
    with pytest.warns(LightrecWarning, match=warning) if warning else warnings.catch_warnings():
        if not warning:
            warnings.filterwarnings("error", ".*needs numbers")
            warnings.filterwarnings("ignore", ".*without times")
        assert meeting(where, cells) == expected


@pytest.mark.parametrize("meeting", [in_a_log, in_a_catalogue])
@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["5", "call us"], "needs numbers in x"),
        (["a"], "cannot be applied"),
        (["1,299", "999"], "thousands or decimals"),
    ],
)
def test_text_is_not_compared_with_a_number(meeting, cells, message):
    with pytest.raises(LightrecError, match=message):
        meeting("x < 20", cells)


def test_nan_in_a_frame_is_an_empty_cell():
    assert in_a_log("x > 0", [1.0, float("nan")]) == [0]


def test_a_fit_and_a_rule_agree_that_a_bar_separates_tags():
    genres = pl.Series("genres", ["Comedy|Drama", *["Comedy", "Drama"] * 20])
    assert recognised(genres) == "tags" and holds_tags(genres)
    titles = pl.Series("title", ["Mug | blue", *(f"A fine thing number {number}" for number in range(40))])
    assert recognised(titles) == "text"


@pytest.mark.parametrize("name", ["user", "User", "order", "group", "end", "from", "values", "interval", "all", "trim"])
def test_a_column_may_be_named_as_a_keyword(name):
    table = pl.DataFrame({name: ["user", "b", None], "n": [1, 2, 3]})
    for where, expected in {
        "{} != 'user'": [1],
        "n > 0 AND {} NOT IN ('b') OR {} IS NULL": [0, 2],
        "NOT 'b' = {} AND n NOT BETWEEN -2 AND 0": [0],
        "CASE WHEN upper({}) LIKE 'U%' THEN NULL ELSE {} END IS NOT NULL": [1],
        "\"{}\" = 'b' AND TRUE": [1],
    }.items():
        assert meets(where.replace("{}", name), table, str, "--where").arg_true().to_list() == expected
