"""The shapes in which shops' and analytics tools export logs and catalogues."""

import json
from datetime import datetime
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from lightrec import InteractionData, LightrecError, load
from lightrec.data import Ids
from lightrec.data.features.kinds import recognised
from lightrec.data.features.vectorizer import Column
from lightrec.data.io.lookups import ID, read_lookup

EVENTS = [("u1", "a1", 1), ("u1", "a2", 1), ("u2", "a2", 2), ("u2", "a3", 2), ("u3", "a1", 3)]
CLEAN = pl.DataFrame(EVENTS, ["user", "item", "day"], orient="row").select(
    "user", "item", ts=pl.datetime(2024, 1, "day")
)
WRITERS = {"csv": "write_csv", "parquet": "write_parquet", "jsonl": "write_ndjson", "arrow": "write_ipc"}


def events(path, **settings):
    data = InteractionData(path, **settings)
    rows = data.read_by(data.reading)[0]["train"].cast({pl.Categorical: pl.String})
    return rows.select("user", "item", *([pl.col("time").cast(pl.Datetime("us"))] if "time" in rows else [])).rows()


def written(name, text):
    Path(name).write_text(text)
    return name


def as_json_lines(records):
    return written("log.jsonl", "\n".join(map(json.dumps, records)))


def catalogue(text, known=("a1", "a2", "a3")):
    table = read_lookup(written("items.csv", text), "item", Ids(known), {"encoding": None})
    return table.drop(table.columns[1]).rename({ID: "key"})


@pytest.mark.parametrize("suffix", WRITERS)
@pytest.mark.parametrize("folder", ["date=2024-01-0{}", "year=2024/month=1/day={}", "2024/01/0{}"])
def test_partition_folders_are_columns(suffix, folder):
    for (time,), rows in CLEAN.group_by("ts"):
        (place := Path("log", folder.format(time.day))).mkdir(parents=True)
        getattr(rows.drop("ts"), WRITERS[suffix])(place / f"part-0.{suffix}")
    assert events("log") == events(f"log/**/*.{suffix}") == CLEAN.rows()


def test_a_folder_may_give_any_role_or_meet_a_condition_and_a_files_own_times_win():
    for user, country in (("u1", "FR"), ("u2", "New%20Zealand")):
        (place := Path(f"log/date=2024-01-01/country={country}/user={user}")).mkdir(parents=True)
        written(place / "0.csv", "item,bought_at\na1,2024-01-01 09:30\n\n")
    assert events("log", where="country = 'New Zealand'") == [("u2", "a1", datetime(2024, 1, 1, 9, 30))]


def test_a_delta_table_is_read_without_its_deleted_rows():
    from deltalake import DeltaTable

    CLEAN.write_delta("log")
    DeltaTable("log").delete("item = 'a1'")
    assert sorted(events("log")) == CLEAN.filter(pl.col("item") != "a1").rows()
    with pytest.raises(LightrecError, match="Delta table"):
        events("log/*.parquet")


@pytest.mark.parametrize("further", ["{},,", ",,"])
def test_an_orders_further_lines_count_for_its_customer(further):
    text = f"""Name,Email,Created at,Financial Status,Lineitem quantity,Lineitem name,Lineitem sku
#1,a@x.org,2024-01-01 10:00:00 -0500,paid,1,Blue mug,a1
{further.format("#1")},,2,Red mug,a2
#2,,2024-01-02 10:00:00 -0500,paid,1,Blue mug,a1
{further.format("#2")},,1,Pot,a3
#3,b@x.org,2024-01-03 10:00:00 -0500,refunded,1,Pot,a3
{further.format("#3")},,1,Red mug,a2"""
    with pytest.warns(UserWarning, match="2 rows without a user"):
        data = InteractionData(written("orders.csv", text), split="none").dataset
        rows = events("orders.csv")
    first, third = datetime(2024, 1, 1, 15), datetime(2024, 1, 3, 15)
    assert rows == [
        ("a@x.org", "a1", first),
        ("a@x.org", "a2", first),
        ("b@x.org", "a3", third),
        ("b@x.org", "a2", third),
    ]
    assert data.graph.num_edges == 2


def test_each_element_of_a_list_is_an_event():
    by_user = CLEAN.with_columns(pl.col("ts").dt.epoch("ms")).partition_by("user")
    of_users = [
        {"user_id": of["user"][0], "events": [{"item_id": i, "ts": t} for _, i, t in of.rows()]} for of in by_user
    ]
    assert events(as_json_lines([*of_users, {"user_id": "u4", "events": []}])) == CLEAN.rows()
    assert events("log.jsonl", item_column="events.item_id", where="events.item_id <> 'a1'") == CLEAN[1:4].rows()
    assert events(written("log.json", json.dumps({"data": of_users}, indent=2))) == CLEAN.rows()
    analytics = [
        {"event_timestamp": 1000 * of["ts"][0], "params": [{"key": "a"}, {"key": "b"}], "user": {"id": of["user"][0]}}
        | {"ecommerce": {"items": [{"id": item, "price": float("nan"), "name": "NaN"} for item in of["item"]]}}
        for of in by_user
    ]
    assert events(as_json_lines(analytics)) == CLEAN.rows()
    assert events(CLEAN.group_by("user", maintain_order=True).agg(item_ids="item", ts="ts")) == CLEAN.rows()


@pytest.mark.parametrize("form", ["{} {} {}", "{}|{}|{}", '"{}, {}, {}"', "{};{};{}", "\"['{}', '{}', '{}']\""])
def test_a_cell_of_several_ids_is_split(form):
    text = f"user,item\nu1,{form.format('a1', 'a2', 'a3')}\nu2,{form.format('a3', 'a1', 'a2')}\nu3,a2\n"
    expected = zip(["u1"] * 3 + ["u2"] * 3 + ["u3"], ["a1", "a2", "a3", "a3", "a1", "a2", "a2"], strict=True)
    assert events(written("log.csv", text)) == list(expected)


@pytest.mark.parametrize(
    "ids",
    [
        ["Blue Mug", "Mug", "Red Mug", "Big Blue Pot"],
        ["s1|p1", "s1|p2", "s2|p1"],
        ["Matrix, The", "Heat", "Fly, The"],
        ["Item 1", "Item 2", "Item 10"],
    ],
)
def test_a_title_or_a_key_of_two_parts_stays_whole(ids):
    assert [item for _, item in events(pl.DataFrame({"user": "u", "item": ids}))] == ids


def test_cells_that_may_be_either_are_refused_until_a_flag_tells():
    log = pl.DataFrame({"user": "u", "item": ["1|2", "2|1", "3|1"]})
    with pytest.raises(LightrecError, match=r"one id or several.*item_separator"):
        events(log)
    assert [len(events(log, item_separator=of)) for of in ("|", False)] == [6, 3]


def test_a_history_is_split_as_the_log_was(lightrec, log):
    pl.read_csv(log).group_by("user").agg(pl.col("item").str.join(" ")).rename({"item": "items"}).write_csv(log)
    assert lightrec.fit("--config ease --data.path log.csv")["data"]["items"] == 36
    lists = load("run").recommend(history=written("new.csv", "user,item\nnew,i1 i2"), k=99)
    assert len(lists) == 34 and lists["source"][0] == "history"


def test_arrow_files_and_zones_that_are_offsets():
    CLEAN.write_ipc("log.feather", compression="zstd")
    CLEAN.write_ipc_stream("log.arrows")
    table = CLEAN.to_arrow()
    pq.write_table(table.set_column(2, "ts", table["ts"].cast(pa.timestamp("us", "+05:30"))), "log.parquet")
    assert events("log.feather") == events("log.arrows") == events("log.parquet") == CLEAN.rows()
    assert events("log.parquet", where="ts > '2024-01-02'") == CLEAN[4:].rows()


@pytest.mark.parametrize("flags", ["s3://127.0.0.1/log.csv", "log.csv --data.items_path gs://127.0.0.1/items.csv"])
def test_a_files_url_is_refused_as_one(lightrec, log, flags):
    assert "URL" in (message := lightrec.refusal(f"fit {flags}")) and "SQL" not in message


def test_in_a_long_table_the_latest_value_counts():
    timed = "timestamp,itemid,property,value\n1700000002,a1,price,5\n1700000001,a1,price,9\n1700000001,a2,brand,X"
    assert catalogue(timed).rows() == [("a1", "5", None), ("a2", None, "X")]
    assert catalogue("item,property,value\na1,tag,x\na1,tag,y").to_dicts() == [{"key": "a1", "tag": "x|y"}]


def test_variants_take_their_products_title_and_tags():
    text = "Handle,Title,Tags,Variant SKU,Price\nmug,Mug,x,a1,5\nmug,,,a2,6\npot,Pot,,a3,7\npot,,,a4,8"
    expected = [("a1", "Mug", "x", "5"), ("a2", "Mug", "x", "6"), ("a3", "Pot", None, "7"), ("a4", "Pot", None, "8")]
    assert catalogue(text).drop("Handle").rows() == expected
    assert catalogue(text, ["mug", "pot"])["key"].to_list() == ["mug", "mug", "pot", "pot"]


@pytest.mark.parametrize("header", ["ID,SKU", "SKU,ID", "id,parent_id", "product_id,Variant SKU", "parent_id,item_id"])
def test_of_sibling_columns_the_key_is_the_one_that_matches_the_log(header):
    others = "".join(f"{number},b{number},x\n" for number in range(10, 300))
    assert catalogue(f"{header},colour\n{others}7,a1,red\n8,a2,blue")["key"][-2:].to_list() == ["a1", "a2"]
    assert catalogue(f"{header},colour\n{others}7,a1,red\n8,a2,blue", ["7", "8"])["key"][-2:].to_list() == ["7", "8"]


def test_a_list_of_sentences_is_text():
    lists = pl.Series("about", [["A mug for your tea.", "It is made of clay."], ["A pot for all your soup."], []])
    assert recognised(lists) == "text" and "clay" in Column.fitted(lists, "text", None).terms
    assert recognised(pl.Series([["sci fi", "drama"], ["drama"]])) == "tags"


def test_one_complete_line_leaves_the_other_orders_filled_and_a_stray_row_is_nobodys():
    text = "order_id,user,date,sku\n1,a,2024-01-01,A\n1,,,B\n2,b,2024-03-02,A\n2,b,2024-03-02,C\n"
    assert [row[:2] for row in events(written("log.csv", text))] == [("a", "A"), ("a", "B"), ("b", "A"), ("b", "C")]
    with pytest.warns(UserWarning, match="without a user"):
        assert events(written("log.csv", CLEAN.write_csv() + ",z,\n")) == CLEAN.rows()


def test_an_order_with_a_date_of_cancellation_is_no_purchase():
    text = "order_id,user,sku,Cancelled at\n1,a,A,\n1,,B,\n2,b,A,2024-01-02\n2,,C,\n3,b,B,\n"
    data = InteractionData(written("log.csv", text), split="none").dataset
    assert sorted(zip(data.users.at(data.graph.edges[0]), data.items.at(data.graph.edges[1]), strict=True)) == [
        ("a", "A"),
        ("a", "B"),
        ("b", "B"),
    ]


def test_a_plural_name_does_not_split_titles():
    rows = events(written("log.csv", "user,products\nu,Red Mug\nu,Blue Mug\nv,Big Tea Pot\n"))
    assert [item for _, item in rows] == ["Red Mug", "Blue Mug", "Big Tea Pot"]


def test_times_that_stand_beside_listed_items_are_theirs():
    spelt = CLEAN.with_columns(pl.col("ts").dt.to_string("%F")).group_by("user", maintain_order=True)
    lists = spelt.agg(items="item", timestamps="ts")
    assert events(lists) == events(lists.with_columns(pl.exclude("user").list.join(";"))) == CLEAN.rows()
    assert events(spelt.agg(events=pl.struct("item", "ts"), created_at=pl.lit("2020-01-01"))) == CLEAN.rows()
    products = spelt.agg(pl.first("ts"), items=pl.struct("item", created_at=pl.lit("2020-01-01")))
    assert events(products) == CLEAN.rows()
    rated = InteractionData(written("log.csv", "user,items,ratings\nu,a1;a2;a3,1;5;4\nv,a2;a1,\n"), split="none")
    assert rated.dataset.graph.num_edges == 4
    with pytest.raises(LightrecError, match="not one for each item"):
        events(written("log.csv", "user,items,ratings\nu,a1;a2;a3,1;5\nv,a2,4\n"))


@pytest.mark.parametrize(
    ("cells", "where"),
    [
        (["2024-01-31 22:00:00 -0500", "2024-02-01 00:30:00 +0100"], "x <= '2024-01-31'"),
        (["2.5E+00", "1.6005E+03"], "x < 1500"),
        (["\uff12.\uff15", "7"], "x < 3"),
        (["Garden", "Home, Garden", "garden", "a|b", *["c"] * 10], "x = 'Garden'"),
    ],
)
def test_a_condition_keeps_the_first_row_alone(cells, where):
    log = pl.DataFrame({"user": "u", "item": [f"i{place}" for place in range(len(cells))], "x": cells})
    assert events(log, where=where, time_column=False) == [("u", "i0")]
