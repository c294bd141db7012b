"""`data.where` and `--where` are one language."""

import sqlite3
import warnings
from pathlib import Path

import polars as pl
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from lightrec import InteractionData, LightrecError, LightrecWarning
from lightrec.data import Ids
from lightrec.data.features.kinds import holds_tags, recognised
from lightrec.data.io.conditions import meets
from lightrec.data.io.lookups import ID
from lightrec.data.io.reading import Reading
from lightrec.data.io.roles import Columns
from lightrec.serving.catalog import Catalog

CODES = ["POST", *map(str, range(1, 20))]
DAYS = ["2023-12-31 23:59:59", "2024-01-31 18:00:01", "2024-02-01 00:00:00"]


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
        ("x >= '2024-01-01'", ["1704067199", "1704067200"], [1], None),
        ("x < '2024-01-01'", [1704067199000, 1704067200000], [0], None),
        ("x = '2024-01-31'", [20240131, 20240201], [0], None),
        ("x <= '2024-01-31'", DAYS, [0, 1], None),
        ("'2024-01-31' < x", DAYS, [2], None),
        ("x BETWEEN '2024-01-01' AND '2024-01-31'", DAYS, [1], None),
        ("x NOT IN ('2024-01-31', '2023')", DAYS, [2], None),
        ("x <= '2024-01'", DAYS, [0, 1], None),
        ("x <= '2024-01-31 18:00'", DAYS, [0], None),
        ("x >= 2024-01-01", DAYS, [1, 2], None),
        ("x>=2024", DAYS, [1, 2], None),
        ("x < '20'", ["3", "100", "19.5"], [0, 2], None),
        ("x < '20'", [3, 100], [0], None),
        ("x = '20'", ["20.00", "2"], [0], None),
        ("x = '7'", ["007", "7"], [1], None),
        ("x > 5", [6.0, float("nan")], [0], None),
        ("NOT x > 5", ["1", "NaN"], [0], None),
        ("x NOT IN ('Horror')", ["Horror|Comedy", "Comedy", "Horror", None], [1], None),
        ("x = 'comedy'", [["Horror", "Comedy"], ["Drama"]], [0], None),
        ("x = 'a & b' OR x = ' x < 1 < 2 '", ["a & b", "c"], [0], None),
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


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("10 < x < 30", "BETWEEN"),
        ("x > 1 & x < 2", "AND for &"),
        ("(x > 1) | (x < 2)", "OR for"),
        ("x > 1 || x < 2", "AND or OR"),
        ("x > '2024-01-01'", "no dates"),
        ("x > 01/02/2024", "no dates"),
        ("x > 99", "no row meets"),
    ],
)
def test_a_slip_is_refused_by_name(where, message):
    with pytest.raises(LightrecError, match=message):
        in_a_log(where, ["15", "20"])


@pytest.mark.parametrize("where", ["column_2 >= 4", "weight > 3 AND item <> 'c'"])
def test_the_columns_of_a_file_without_a_header_have_names(where):
    Path("log.csv").write_text("1,a,5\n1,b,1\n2,a,4\n")
    data = InteractionData("log.csv", user_column=0, item_column=1, weight_column=2, where=where, split="none")
    assert data.dataset.items.to_list() == ["a"] and data.dataset.graph.num_edges == 2


NUMBERS, WORDS = st.sampled_from([-2, 0, 1, 3, 2.5, 10]), st.sampled_from(["a", "b", "it's", "a AND b"])
RELATIONS, NOT = st.sampled_from(["<", "<=", "=", "<>", "!=", ">=", ">"]), st.sampled_from(["", "NOT "])


def comparisons(column, values):
    return st.one_of(
        st.builds("{} {} {}".format, column, RELATIONS, values),
        st.builds("{}{}{}".format, values, RELATIONS, column),
        st.builds("{} {}BETWEEN {} AND {}".format, column, NOT, values, values),
        st.builds("{} {}IN ({}, {})".format, column, NOT, values, values),
        st.builds("{} IS {}NULL".format, column, NOT),
    )


CONDITIONS = st.recursive(
    comparisons(st.sampled_from(["x", "y", "x + y", "2 * x", "abs(y)"]), NUMBERS)
    | comparisons(st.just("w"), WORDS.map(lambda word: "'{}'".format(word.replace("'", "''"))))
    | st.builds("x {} y".format, RELATIONS),
    lambda inner: (
        st.builds("{} {} {}".format, inner, st.sampled_from(["AND", "or"]), inner)
        | st.builds("{}({})".format, NOT, inner)
        | st.builds("NOT {}".format, inner)
    ),
    max_leaves=4,
)


@settings(max_examples=150)
@given(
    st.lists(st.tuples(*(st.none() | of for of in (NUMBERS, NUMBERS, WORDS))), max_size=6), CONDITIONS, st.booleans()
)
def test_the_language_agrees_with_sqlite(rows, where, as_text):
    rows = [(1, 2.5, "a"), *rows]
    with sqlite3.connect(":memory:") as database:
        database.execute("CREATE TABLE t (x REAL, y REAL, w TEXT)")
        database.executemany("INSERT INTO t VALUES (?, ?, ?)", rows)
        expected = [row for (row,) in database.execute(f"SELECT rowid - 1 FROM t WHERE {where}")]
    table = pl.DataFrame(rows, {"x": pl.Float64, "y": pl.Float64, "w": pl.String}, orient="row")
    assert meets(where, table.cast(pl.String) if as_text else table, str, "--where").arg_true().to_list() == expected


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
