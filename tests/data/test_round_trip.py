"""Generated tables, saved in each format and dialect, come back exactly, whatever they are read as."""

import csv
import gzip
import io
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lightrec.data import Ids
from lightrec.data.io.history import read_history, read_pairs
from lightrec.data.io.lookups import ID, read_lookup, read_titles
from lightrec.data.io.reading import Reading
from lightrec.data.io.roles import Columns

pytestmark = pytest.mark.filterwarnings("ignore::lightrec.LightrecWarning")

LOOK_ALIKES = ["7", "007", "1e3", "9007199254740993", "true", "2024-03-01", "1,5"]
IDS = st.sampled_from(LOOK_ALIKES) | st.text("ab01 ,;|\t\"'é€-#", min_size=1, max_size=6).map(str.strip).filter(
    lambda id: id.strip("-") and id != "-1"
)
EVENTS = st.lists(st.tuples(IDS, IDS, st.integers(10**9, 12 * 10**8), st.integers(0, 40)), min_size=1, max_size=12)


@st.composite
def delimited(draw):
    separator, line_end = draw(st.sampled_from(",;\t|")), draw(st.sampled_from(["\n", "\r\n"]))
    quoting = draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
    encoding = draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    pack = draw(st.sampled_from([bytes, gzip.compress]))

    def write(table, path):
        text = io.StringIO()
        writer = csv.writer(text, delimiter=separator, lineterminator=line_end, quoting=quoting)
        writer.writerows([table.columns, *table.rows()])
        path.write_bytes(pack(text.getvalue().encode(encoding)))

    return write


WRITERS = st.sampled_from([pl.DataFrame.write_parquet, pl.DataFrame.write_ndjson, pl.DataFrame.write_excel])


@st.composite
def sources(draw):
    """Return a function that gives a table as a file, as a folder of two, or as a frame."""
    form, writers = draw(st.sampled_from(["file", "file", "folder", "polars", "pandas"])), WRITERS | delimited()
    first, second = draw(writers), draw(writers)

    def source_of(table):
        if form in ("polars", "pandas"):
            return table if form == "polars" else pd.DataFrame(table.to_dict(as_series=False))
        if form == "file" or len(table) == 1:
            first(table, Path("table.data"))
            return Path("table.data")
        Path("folder").mkdir(exist_ok=True)
        first(table[:1], Path("folder/1.data"))
        second(table[1:], Path("folder/2.data"))
        return Path("folder")

    return source_of


@settings(max_examples=25)
@given(EVENTS, sources())
def test_events_come_back_as_a_log_a_history_and_pairs(events, source_of):
    table = pl.DataFrame(events, ["Customer", "sku", "timestamp", "stars"], orient="row")
    source = source_of(table.with_columns(pl.col("stars") / 4))
    reading = Reading("table", Columns(weight="stars"), None, None, None, item_separator=False)
    parts, layout = reading.read({"train": source})
    expected = [(user, item, time * 10**6, stars / 4) for user, item, time, stars in events]
    for read in (parts["train"], read_history(source, layout | {"min_weight": None})):
        assert read.select("user", "item", "time", "weight").rows() == expected
    assert read_pairs(source, layout).rows() == [event[:2] for event in events]


@settings(max_examples=25)
@given(st.dictionaries(IDS, IDS, min_size=1, max_size=12), sources())
def test_items_come_back_as_a_catalogue_titles_and_a_list(titles, source_of):
    table, known, layout = (
        pl.DataFrame({"title": titles.values(), "sku": titles.keys()}),
        Ids(titles),
        {"encoding": None},
    )
    source = source_of(table)
    assert read_lookup(source, "item", known, layout).select(ID, "title").rows() == list(titles.items())
    assert read_titles(source, known, layout).rows() == list(titles.items())
    assert read_lookup(source_of(table.select("sku")), "item", known, layout)[ID].to_list() == list(titles)
