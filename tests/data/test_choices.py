"""What `fit` chooses with no flag: the times, the split, repeats and the refit."""

import json
import random
from datetime import datetime, timedelta
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lightrec import InteractionData, LightrecError, load
from lightrec.data.events import PARTS
from lightrec.data.trends import DAY


def sales(users=60, returning=0.6):
    """Each user orders about every two weeks for a year, and a share of each basket is from five favourites."""
    rng, rows = random.Random(0), []
    for user in range(users):
        favourites, others = rng.sample(range(400), 5), rng.sample(range(400, 900), 200)
        for number, day in enumerate(range(rng.randrange(14), 365, 14), 1):
            basket = {rng.choice(favourites) if rng.random() < returning else others.pop() for _ in range(4)}
            time = datetime(2024, 1, 1, 9) + timedelta(day)
            rows += [(user, item, time, number) for item in basket]
    return pl.DataFrame(rows, schema=["user", "item", "date", "order_number"], orient="row")


def times_of(dataset, part):
    events = dataset.events.select(part)
    return set(zip(events.users.tolist(), events.times.tolist(), strict=True))


def test_dated_sales_are_split_by_their_users_rhythm_with_repeats():
    dataset = InteractionData.from_frames(sales()).dataset
    days = [{time // DAY for _, time in times_of(dataset, part)} for part in PARTS]
    assert dataset.repeats and [max(of) - min(of) + 1 for of in days[1:]] == [14, 14]
    assert max(days[0]) < min(days[1]) and max(days[1]) < min(days[2])


def test_repeats_stay_off_where_nobody_comes_back_or_rows_are_only_doubled():
    log = sales(returning=0)
    for frame in (log, pl.concat([log, log]), pl.concat([log, log]).select("user", "item")):
        assert not InteractionData.from_frames(frame).dataset.repeats


def test_a_tables_only_date_column_is_its_time():
    log = sales().drop("order_number")
    odd = InteractionData.from_frames(log.rename({"date": "Rechnung"})).dataset
    assert odd.matches(InteractionData.from_frames(log).dataset) and odd.layout["split"] == "date"


@pytest.mark.parametrize("column", ["order_number", "InvoiceNo"])
def test_numbered_baskets_hold_out_each_users_last(column):
    log = sales().sample(fraction=1, shuffle=True, seed=0)
    numbers = "A" + (pl.col("order_number") * 1000 + pl.col("user")).cast(pl.String)
    frame = log.select("user", "item", **{column: numbers if column == "InvoiceNo" else "order_number"})
    dataset = InteractionData.from_frames(frame).dataset
    last = log.filter(pl.col("order_number") == pl.max("order_number").over("user"))
    users, items = dataset.edges["test"]
    held_out = zip(dataset.users.at(users).cast(int), dataset.items.at(items).cast(int), strict=True)
    assert dataset.repeats and set(held_out) == set(last.select("user", "item").rows())


def test_the_lines_of_one_order_stay_together_across_a_date():
    lines = [("a", "w", 0, "01 12:00"), ("a", "x", 1, "01 23:59"), ("a", "y", 1, "02 00:01"), ("a", "z", 2, "02 09:00")]
    log = pl.DataFrame(lines, schema=["user", "item", "order_id", "date"], orient="row")
    data = InteractionData.from_frames(log.with_columns(date="2024-01-" + pl.col("date")), test_from="2024-01-02")
    assert data.dataset.items.at(data.dataset.edges["test"][1]).to_list() == ["z"]


@given(
    st.lists(st.tuples(st.integers(0, 3), st.integers(0, 20), st.integers(0, 4)), min_size=1, max_size=40),
    st.sampled_from(["latest", "leave_one_out", "random"]),
)
def test_no_split_cuts_through_one_moment(rows, split):
    log = pl.DataFrame(rows, schema=["user", "item", "time"], orient="row")
    dataset = InteractionData.from_frames(log, split=split, repeats=True).dataset
    moments = [times_of(dataset, part) for part in PARTS]
    assert sum(map(len, moments)) == len({(user, time) for user, _, time in rows})
    assert {user for user, _ in moments[0]} == set(range(len(dataset.users)))


def test_the_plan_is_printed_and_the_newest_item_is_served(lightrec):
    log = sales()
    newest = log.filter(pl.col("date") > datetime(2024, 12, 25)).unique("user").with_columns(item=pl.lit(999, pl.Int64))
    stranger = newest.head(1).with_columns(user=pl.lit(777, pl.Int64), item=pl.lit(998, pl.Int64))
    pl.concat([log, newest, stranger]).write_csv("log.csv")
    notes = lightrec("fit --config trending log.csv --model.encoder.half_life 2 --report false --out run").err
    for choice, flag in {"columns": "user_column", "Split: by date": "split", "Repeats: on": "repeats"}.items():
        assert any(choice in line and f"--data.{flag}" in line for line in notes.splitlines())
    assert "Models: Trending" in notes
    run = load("run")
    assert run.recommend("0", k=1)["item"].item() == "999" and len(run.similar("999", k=1)) == 1


def test_users_who_are_new_in_a_period_are_not_scored():
    log = sales()
    late = log.filter(pl.col("date") > datetime(2024, 12, 25)).with_columns(pl.col("user") + 1000)
    dataset = InteractionData.from_frames(pl.concat([log, late])).dataset
    assert sorted(dataset.users.at(dataset.scored_users("test")).cast(int)) == list(range(60))


def test_one_event_a_user_gives_popular_items_and_says_so(lightrec):
    Path("log.csv").write_text("user,item\n" + "".join(f"u{user},i{user**2 % 7}\n" for user in range(70)))
    assert "Nothing personal can be learnt" in lightrec("fit log.csv --report false --out run").err
    assert json.loads(Path("run/results.json").read_text())["epochs"]["trained"] == 0
    assert set(load("run").recommend("u0", k=3)["item"]) == {"i1", "i2", "i4"}


def test_two_columns_that_could_be_the_time_are_refused():
    log = sales(5).select("user", "item", a="date", b="date")
    with pytest.raises(LightrecError, match="may be in 'a' or 'b'"):
        InteractionData.from_frames(log).dataset.counts()
    assert InteractionData.from_frames(log, time_column=False).dataset.graph.histories.times is None
