import re
from pathlib import Path

import polars as pl
import pytest

from lightrec import load


@pytest.fixture
def later(log):
    """Each user has one more item of that taste."""
    rows = [f"u{user},i{user % 3 * 12 + (user + 40) % 12},1800000000" for user in range(30)]
    Path("later.csv").write_text("\n".join(["user,item,time", *rows, "u0,novel,1800000000", "stranger,i0,1800000000"]))
    return pl.read_csv("later.csv")


def test_the_model_that_serves_is_scored_on_later_events(lightrec, later):
    lightrec.fit("--config ease --data.path log.csv --refit true --model.k [3,20]")
    told = lightrec("test run --data.test_path later.csv")
    with pytest.warns(match="stranger"):
        hits = load("run").recommend(later["user"], 3).with_columns(hit=True).select("user", "item", "hit")
    recall = later.join(hits, ["user", "item"], "left").group_by("user").agg(pl.col("hit").fill_null(False).mean())
    assert re.search(rf"recall@3 +{recall['hit'].mean():.4f} ", told.out) and "trending" in told.out
    assert "never seen 3.2% of these users and 7.1% of these items" in told.out and "Warning" not in told.err
    Path("later.csv").write_text(Path("later.csv").read_text() + "\nu1,i0,1600000000")
    again = lightrec("test run --data.test_path later.csv")
    assert "Left out 1 event of 33" in again.err and again.out == told.out


@pytest.mark.parametrize(("start", "header"), [(1_700_000_000, "time"), (1, "time"), (1, "other")])
def test_only_events_that_the_run_has_not_learnt_are_scored(lightrec, start, header):
    # Where times are only an order, b's next event has a number that a has long passed.
    learnt = [("a", "x", 0), ("a", "y", 1), ("a", "x", 2), ("a", "y", 3), ("b", "y", 0)]
    for name, rows in {"log": learnt, "all": [*learnt, ("b", "x", 1 if start == 1 else 4)]}.items():
        lines = (f"{user},{item},{start + time}\n" for user, item, time in rows)
        Path(f"{name}.csv").write_text(f"user,item,{header}\n{''.join(lines)}")
    lightrec.fit("--config popular --data.path log.csv --data.repeats true --data.split none --model.k [1,20]")
    assert "No event is new" in lightrec.refusal("test run --data.test_path log.csv")
    told = lightrec("test run --data.test_path all.csv").out
    assert "On 1 edge of 1 user." in told and re.search(r"recall@1 +0.0000", told)


def test_runs_of_different_days_compare_and_a_worse_one_fails(lightrec, log, later):
    lightrec.fit("--config ease --data.path log.csv --refit true", out="old")
    log.write_text(log.read_text() + "u0,i35,1700000009\n")
    lightrec.fit("--config popular --data.path log.csv", out="new")
    flags = "--data.test_path later.csv --metric recall@5"
    assert "worse" in lightrec(f"compare old new {flags}").out
    statuses = [lightrec.attempt(f"compare {runs} {flags} --fail-if-worse").status for runs in ("old new", "new old")]
    assert statuses == [3, 0]
    assert "new has never seen 3.2% of these users" in lightrec(f"compare old new {flags}").err
    later.with_columns(pl.col("item").str.to_uppercase()).write_csv("later.csv")
    assert "old knows none of the later events' items" in lightrec.refusal(f"compare old new {flags}")
