"""A log and later exports must make the data that reading all their rows at once does."""

import random
import warnings
from datetime import datetime
from pathlib import Path

import polars as pl
import pytest

from lightrec import InteractionData, LightrecError
from lightrec.data.dataset import Dataset
from lightrec.data.io.exports import read_export, without_overlap
from lightrec.data.merging import merged

NOW, DAY = 1_700_000_000, 86_400
SALES = ["user", "item", "time", "quantity"]


def table(rows, columns=SALES):
    return pl.DataFrame(rows, schema=columns[: len(rows[0])] if rows else columns, orient="row")


def updated(log, *exports, **settings):
    data = InteractionData.from_frames(log, **{"split": "none", "repeats": True} | settings)
    dataset = Dataset.from_state(data.dataset.to_state())
    known = {"user": dataset.users, "item": dataset.items}
    return merged(dataset, without_overlap(*(read_export(of, dataset.layout, known) for of in exports)), data.filters)


def whole(log, **settings):
    return InteractionData.from_frames(log, **{"split": "none", "repeats": True} | settings).dataset.whole()


def listed(dataset, events, *columns):
    cells = [getattr(events, name).tolist() for name in columns if getattr(events, name) is not None]
    return sorted(zip(dataset.users.at(events.users), dataset.items.at(events.items), *cells, strict=True))


def facts(dataset):
    """The training events, and the pairs that no list may hold."""
    hidden = set(listed(dataset, dataset.hidden_for(None)))
    return listed(dataset, dataset.graph.histories, "times", "weights"), hidden


def drawn(count, *choices):
    """Rows of 400 pairs, each of which is a small case of its own."""
    pick = random.Random(0).choice
    return [(f"u{pick(range(200))}", pick("xy"), *map(pick, choices)) for _ in range(count)]


@pytest.mark.parametrize("fit", [-1, 1, 3], ids=["a log without returns", "early", "late"])
def test_overlapping_exports_with_returns_make_the_whole_log(fit):
    rows = [("z", "x", NOW - 9, 1), *drawn(2000, range(NOW, NOW + 6), [1, 1, 2, -1, -2])]
    log, time = table(rows), pl.col("time") - NOW
    exports = [log.filter(time >= fit, time <= 4), log.filter(time >= 4), log.filter(time == 0)]
    assert facts(updated(log.filter(time <= fit), *exports).dataset) == facts(whole(log))


@pytest.mark.parametrize("repeats", [True, False])
@pytest.mark.parametrize("fit", [2, 1000], ids=["a log without negative types", "one with them"])
def test_so_do_exports_with_types(repeats, fit):
    rows = drawn(2000, ["view", "purchase", "purchase", "remove_from_cart", "refund", "ping"])
    rows = [("z", "x", name) for name in ("view", "ping", "purchase")] + rows
    log = table([(*row, NOW + place) for place, row in enumerate(rows)], ["user", "item", "event", "time"])
    settings = {"ignored_types": ["ping"], "repeats": repeats}
    ours, theirs = updated(log[: fit + 1], log[fit // 2 :], **settings).dataset, whole(log, **settings)
    assert facts(ours)[1] == facts(theirs)[1]
    known = [set(listed(of, of.types.of(of.graph.activity, *ours.types), "times")) for of in (ours, theirs)]
    # Without a type for a removal, only leaving out its item's purchases can hide that item.
    lost = {event[:2] for event in known[1] - known[0]}
    assert known[0] <= known[1] and lost <= (facts(ours)[1] if repeats and fit == 2 else set())


def test_a_late_event_takes_its_place_and_a_row_counts_as_often_as_one_file_has_it():
    log = table([("a", "x", NOW), ("a", "y", NOW + 2)])
    Path("new").mkdir()
    table([("a", "z", NOW + 1), ("a", "z", NOW + 1), ("a", "x", NOW)]).write_csv("new/1.csv")
    table([("a", "z", NOW + 1), ("a", "x", NOW), ("a", "x", NOW)]).write_parquet("new/2.parquet")
    dataset, added = updated(log, "new", "new/1.csv")
    assert dataset.items.at(dataset.graph.histories.items).to_list() == list("xxzzy") and added == 3


def test_a_return_is_judged_by_what_was_bought_before_the_fit():
    log = table([("a", "x", NOW, 12), ("a", "y", NOW, 12), ("b", "x", NOW + 1, 1)])
    some, rest = table([("a", "x", NOW + 5, -1), ("a", "y", NOW + 5, -5)]), table([("a", "y", NOW + 6, -7)])
    assert facts(updated(log, some, some).dataset) == facts(whole(log))
    trained, hidden = facts(updated(log, some, rest).dataset)
    assert [event[:2] for event in trained] == [("a", "x"), ("b", "x")] and hidden == {("a", "y")}


def test_held_out_events_join_the_training_ones_and_a_given_test_file_does_not():
    log = table([("a", item, NOW + place) for place, item in enumerate("pqrstuvwxy")])
    assert len(facts(updated(log, log, split="latest").dataset)[0]) == 10
    dataset = updated(log, table([("a", "n", NOW + 20)]), test=table([("a", "m", NOW + 30)])).dataset
    assert len(dataset.events.labels) == dataset.graph.num_edges == 11


def test_a_log_without_times_gains_the_rows_that_it_lacks():
    columns = ["user", "item", "rating"]
    log = table([("a", "x", 5), ("a", "y", 4), ("b", "x", 1), ("b", "z", 5)], columns)
    new = table([("a", "x", 5), ("a", "y", 2), ("c", "z", 3)], columns)  # too few to tell the scale
    assert facts(updated(log, new, repeats=False).dataset) == facts(whole(pl.concat([log, new[1:]]), repeats=False))


def test_the_condition_the_weights_and_the_sessions_are_the_runs():
    columns = ["Who", "What", "When", "plays", "visit", "country"]
    settings = {f"{role}_column": name for role, name in zip(("user", "item", "time", "weight", "session"), columns)}  # noqa: B905
    settings |= {"where": "country = 'UK'", "min_weight": 2}
    log = table(
        [("a", "x", NOW, 3, "s1", "UK"), ("a", "y", NOW, 1, "s1", "UK"), ("b", "y", NOW, 2, "s2", "UK")], columns
    )
    rows = [("a", "y", NOW + 1, 1, "s3", "UK"), ("b", "x", NOW + 1, 9, "s4", "FR"), (None, "x", NOW + 2, 2, "s5", "UK")]
    new = table([*rows, ("b", "x", NOW + 3, 1, "s6", "UK")], columns)
    assert facts(updated(log, new, new[1:2], **settings).dataset) == facts(whole(pl.concat([log, new]), **settings))
    with pytest.raises(LightrecError, match="has no column 'country'"):
        updated(log, new.drop("country"), **settings)


def test_new_users_and_items_wait_until_they_pass_the_filters():
    log = table([(user, item, NOW) for user in "ab" for item in "wxyz"] + [("d", "w", NOW)])
    first, second = table([("c", "x", NOW + 1), ("a", "n", NOW + 1)]), table([(of, "y", NOW + 2) for of in "cd"])
    settings = {"min_user_edges": 2, "min_item_edges": 2, "repeats": False}
    early = updated(log, first, **settings).dataset
    assert (list(early.users), list(early.dropped[0]), len(early.items)) == (["a", "b"], ["c", "d"], 4)
    late = updated(log, first, second, table([("d", "z", NOW + 3), ("c", "n", NOW + 3)]), **settings).dataset
    assert (list(late.users), list(late.items)[-1], late.dropped) == (list("abcd"), "n", None)
    assert ("d", "w") in facts(late)[1] and updated(log, log, **settings).added == 0


def test_ids_are_spelt_as_the_run_has_them():
    log = table([("17850", "1.0", NOW), ("17851", "1.5", NOW), ("17852", "2.5", NOW), ("17853", "007", NOW)])
    with pytest.warns(match="1 row without a user"):
        dataset = updated(log, table([("17851.0", "1.0", NOW + 1)]), table([("NULL", "1.0", NOW + 1)])).dataset
    assert (len(dataset.users), len(dataset.items), dataset.graph.num_edges) == (4, 4, 5)
    with pytest.raises(LightrecError, match="has '7', but the log has '007'"):
        updated(log, table([("17851", "7", NOW + 1)]))


@pytest.mark.parametrize(("logged", "month"), [("25/01/2024", 2), ("01/25/2024", 3)])
def test_a_day_is_told_from_a_month_as_in_the_log(logged, month):
    dataset = updated(table([("a", "x", f"{logged} 10:00")]), table([("a", "y", "03/02/2024 10:00")])).dataset
    assert pl.Series([dataset.graph.histories.end]).cast(pl.Datetime("us"))[0] == datetime(2024, month, 5 - month, 10)


def test_a_time_is_a_stray_only_beside_the_whole_log():
    log = table([(f"u{day}", "x", NOW + day * DAY) for day in range(200)])
    late = table([("late", "x", NOW + DAY), *[(f"v{user}", "x", NOW + 200 * DAY + user) for user in range(150)]])
    events = facts(updated(log, late, table([("far", "x", 2 * NOW), ("never", "x", None)])).dataset)[0]
    assert [time // 10**6 for _, _, time in events[:3]] == [NOW, NOW + DAY, NOW]


def test_an_order_that_two_exports_cut_has_one_time():
    log = table([("a", "x", NOW, 1), ("a", "y", NOW + 100, 2), ("a", "z", NOW + 160, 2)], [*SALES[:3], "order_id"])
    assert facts(updated(log[:1], log[:2], log[2:], log).dataset) == facts(whole(log))


def test_an_export_that_starts_inside_an_order_of_the_log_adds_only_what_is_new():
    rows = [("a", item, NOW + 60 * place, 7) for place, item in enumerate("xyz")] + [("a", "y", NOW + 600, 8)]
    log = table(rows, ["user", "item", "time", "order_id"])
    assert facts(updated(log[:3], log[1:]).dataset) == facts(whole(log))


def test_a_log_with_a_file_for_each_type_takes_those_or_a_column():
    views, bought = table([("a", "x", NOW), ("a", "y", NOW + 5)]), table([("a", "x", NOW + 1), ("b", "y", NOW + 6)])
    log, everything = {"view": views[:1], "purchase": bought[:1]}, whole({"view": views, "purchase": bought})
    by_column = pl.concat([views.with_columns(event=pl.lit("Click")), bought.with_columns(event=pl.lit("buy"))])
    for export in ({"view": views, "purchase": bought}, by_column):
        dataset = updated(log, export).dataset
        assert listed(dataset, dataset.graph.activity, "types") == listed(
            everything, everything.graph.activity, "types"
        )
    with pytest.raises(LightrecError, match="a file for each type"):
        updated(log, views)
    with pytest.warns(match="no such type of event: ping"):
        assert updated(log, {"ping": views}).added == 0


@pytest.mark.parametrize("text", ["user,item,time,quantity\n", "", "[]", "user,item,time,quantity\n,x,5,1\n", None])
def test_a_quiet_hour_adds_nothing(text):
    Path("new").mkdir()
    if text is not None:
        Path("new/1").write_text(text)
    with warnings.catch_warnings(action="ignore"):
        assert updated(table([("a", "x", NOW, 1)]), "new", pl.DataFrame(), table([])).added == 0


@pytest.mark.parametrize("column", SALES)
def test_an_export_without_one_of_the_logs_columns_is_refused(column):
    log = table([("a", "x", NOW, 1)])
    with pytest.raises(LightrecError, match=f"has no column '{column}'.*columns of the run's log"):
        updated(log, log.drop(column))


@pytest.mark.parametrize(
    ("old", "new", "settings"),
    [
        ("a x y\nb x\n", "a x z\nc y\n", {"format": "lists"}),
        ("a;x;2024-01-01\na;y;2024-01-02\nb;x;2024-01-03\n", "a;z;2024-01-04\nc;y;2024-01-04\n", {"user_column": 0}),
        ("user,item,date,time\n" + "a,x,2024-01-01,10:00\na,y,2024-01-01,11:00\nb,x,2024-01-02,09:00\n", None, {}),
    ],
)
def test_other_layouts(old, new, settings):
    Path("old").write_text(old)
    Path("new").write_text(new or f"{old}a,z,2024-01-03,08:00\nc,y,2024-01-03,09:30\n")
    settings |= {"item_column": 1} if "user_column" in settings else {}
    dataset, added = updated("old", "new", **settings)
    assert added == 2 and {("a", "z"), ("c", "y")} < set(listed(dataset, dataset.graph.histories))
    assert (dataset.graph.histories.times is None) == ("format" in settings)
