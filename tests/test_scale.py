"""What large logs take another way must come out as it does for small ones."""

import errno
import gzip
import logging
import os
import time
from pathlib import Path

import polars as pl
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from helpers import given_split, sparse
from lightrec import InteractionData, LightrecError, LightrecWarning, load
from lightrec.data import cache, histories, labelling, preparation
from lightrec.data.io import frames, text
from lightrec.data.io import open as opening
from lightrec.data.named.demo import demo_log
from lightrec.encoders import SequentialRules
from lightrec.models.blend import Blend
from lightrec.models.ridge import _Ridge
from lightrec.ops import similarity
from lightrec.ops.sorting import stable_order
from lightrec.ranking import Query, pools
from lightrec.support import budget, progress
from lightrec.training import fitting


def test_a_pool_holds_the_best_items_when_the_leaders_have_negative_scores():
    query = Query.of_dataset(given_split("aw bx by cz").dataset, "validation")[torch.tensor([0])].constrained(
        hidden=None
    )
    own, order = sparse(torch.tensor([[-1.0, -2, 0, 0]])), torch.tensor([4.0, 3, 2, 1])
    assert pools.Pool.of_entries(own, query, 2, lambda items: order[items] / 100, order).best(2)[0].tolist() == [[2, 3]]


def same(one, other):
    ours, theirs = (of.events.to_state() for of in (one, other))
    return one.matches(other) and all(of is theirs[name] or of.equal(theirs[name]) for name, of in ours.items())


@pytest.fixture
def in_pieces(monkeypatch):
    def shrink():
        monkeypatch.setattr(text, "BYTES_PER_PIECE", 300)
        for module in (frames, opening):
            monkeypatch.setattr(module, "ROWS_PER_PIECE", 50)
        for module in (labelling, preparation):
            monkeypatch.setattr(module, "EVENTS_PER_BLOCK", 70)
        monkeypatch.setattr(histories, "_EVENTS_PER_BLOCK", 33)

    return shrink


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("log.csv", {"split": "latest"}),
        ("log.csv", {"split": "leave_one_out", "repeats": True}),
        (
            "log.csv",
            {"test_from": 1_700_000_007, "validation_from": 1_700_000_006, "weight_column": "w", "min_weight": 1},
        ),
        ("dates.csv.gz", {"split": "latest", "min_item_edges": 7}),
        ("mixed.csv", {"split": "latest"}),
        ("log.parquet", {"split": "latest"}),
    ],
)
def test_a_log_is_the_same_in_pieces_and_blocks(log, in_pieces, name, settings):
    rows = pl.concat([pl.read_csv(log), pl.read_csv(log)[::9].with_columns(pl.col("time") + 3)]).with_row_index("w")
    rows = rows.with_columns(pl.col("w") % 5, note=pl.lit('a "é",\nb'))
    dates = rows.with_columns(pl.from_epoch("time").dt.to_string("%F %T"))
    rows.write_csv(log)
    rows.write_parquet("log.parquet")
    Path("dates.csv.gz").write_bytes(gzip.compress(dates.write_csv(line_terminator="\r\n").encode("cp1252")))
    Path("mixed.csv").write_text(dates.drop("note").write_csv() + "1,u1,i35,2023-11-14 22:14\n")
    whole = InteractionData(name, **settings).dataset
    expected = whole.edges, whole.whole().edges
    in_pieces()
    pieced = InteractionData(name, **settings).dataset
    assert same(whole, pieced) and pieced.whole().edges["train"].equal(expected[1]["train"])


def test_a_fault_in_a_later_piece_names_its_line(log, in_pieces):
    in_pieces()
    log.write_text(log.read_text() + "u1,i2,soon\n")
    with pytest.raises(LightrecError, match="line 242: 'soon'"):
        _ = InteractionData(log).dataset


@pytest.fixture
def prepared(monkeypatch):
    """The folder of prepared logs, which keeps even a small one."""
    monkeypatch.setattr(cache, "_LEAST_BYTES", 0)
    return Path(os.environ["LIGHTREC_CACHE"], "prepared")


def test_the_same_input_is_prepared_once_and_a_changed_one_again(log, prepared, monkeypatch, caplog):
    log.write_text(log.read_text() + ",i1,1700000001\n")
    with pytest.warns(LightrecWarning, match="without a user"):
        first = InteractionData(log).dataset
    with monkeypatch.context() as patch, pytest.warns(LightrecWarning, match="without a user"):
        patch.delattr(InteractionData, "read_by")
        with caplog.at_level(logging.INFO, "lightrec"):
            assert same(first, InteractionData(log).dataset) and "240 rows" in caplog.text
    assert all(not path.stat().st_mode & 0o077 for path in (prepared, *prepared.iterdir()))
    (left := prepared / ".an-entry.pt.99999999-ab.partial").write_bytes(b"of a killed fit")
    before = log.stat()
    log.write_text(log.read_text().replace("u29,", "u99,").replace("\n,i1,1700000001", "\nu,i,1700000001"))
    os.utime(log, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "u99" in InteractionData(log).dataset.users and len(list(prepared.glob("*.pt"))) == 1
    assert not InteractionData(log, split="none").dataset.edges["test"].numel() and not left.exists()
    for entry in prepared.glob("*.pt"):
        entry.unlink()
        entry.write_bytes(b"damaged")
    assert "u99" in InteractionData(log).dataset.users


def test_a_full_disk_leaves_no_prepared_log(log, prepared, monkeypatch):
    def fail(contents, path):
        path.write_bytes(b"half")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(cache, "write_archive", fail)
    with pytest.raises(LightrecError, match=r"No space left.*LIGHTREC_CACHE"):
        _ = InteractionData(log).dataset
    assert {file.suffix for file in prepared.iterdir()} <= {".lock"}


@given(st.integers(0, 2000), st.sampled_from([3, 2**40, 2**61]))
def test_the_packed_sort_is_a_stable_one(size, spread):
    keys = torch.randint(-spread, spread, (size,))
    assert stable_order(keys).equal(keys.argsort(stable=True))


@pytest.mark.parametrize("cost", [0, 1, 10**6])
@pytest.mark.parametrize("diagonal", [True, False])
def test_a_pruned_product_is_the_same_by_dense_and_sparse_rows(monkeypatch, cost, diagonal):
    monkeypatch.setattr(similarity, "_COST_OF_SORTING", cost)
    monkeypatch.setattr(similarity, "_ENTRIES_PER_SORT", 50)
    left, right = (torch.randint(1, 4, (30, 30)) * (torch.rand(30, 30) < 0.18) for _ in range(2))
    product = left @ right if diagonal else (left @ right).fill_diagonal_(0)
    best = product.argsort(dim=1, descending=True, stable=True)[:, :4]
    expected = torch.zeros_like(product).scatter_(1, best, product.gather(1, best)).float()
    assert similarity.pruned_product(sparse(left.float()), sparse(right.float()), 4, diagonal).dense().equal(expected)


def test_sequential_rules_count_what_follows(log, monkeypatch):
    monkeypatch.setattr("lightrec.models.sequential_rules._EVENTS_AT_ONCE", 20)
    graph, model = InteractionData(log).dataset.graph, SequentialRules(steps=2)
    model.setup(graph)
    expected = torch.zeros(36, 36)
    for items in (history.items.tolist() for history in graph.histories):
        for place, item in enumerate(items):
            for gap, later in enumerate(items[place + 1 : place + 3], 1):
                expected[item, later] += 1 / gap / graph.item_degrees[item]
    torch.testing.assert_close(model.ranker().weights.dense(), expected)


@pytest.mark.parametrize("repeats", [False, True])
def test_a_huge_catalogue_is_ranked_from_pools_as_from_whole_rows(lightrec, monkeypatch, repeats):
    demo_log().select(pl.nth(0, 1)).with_columns(
        time=pl.int_range(pl.len()).shuffle(0) * 999 + 1_700_000_000
    ).write_csv("log.csv")
    for name, value in {"_HUGE_CATALOGUE": 100, "_MOST_SCORES": 1, "_SCORED_USERS": 300}.items():
        monkeypatch.setattr(f"lightrec.training.plan.{name}", value)
    monkeypatch.setattr(fitting, "_EVENTS_TO_RELEASE", 0)
    with monkeypatch.context() as patch:
        patch.setattr(pools, "LARGE_CATALOGUE", 100)
        patch.setattr(pools, "_KNOWN_LEADERS", 150)
        weights = [0.5, 0.2, 0.2, 0.1][: 3 + repeats]
        results = lightrec.fit(f"log.csv --data.repeats {repeats} --refit true --model.encoder.weights '{weights}'")
        run = load("run")
        users, barred = [*run.recommend(k=1)["user"][:200], "nobody"], run.recommend(k=1)["item"].unique()
        patch.delattr("lightrec.ranking.rankers.sparse_product")
        with pytest.warns(LightrecWarning):
            pooled = [run.recommend(users, **rules) for rules in ({}, {"exclude_items": barred})]
    assert results["scored_users"]["test"] == 300 and results["strongest_baseline"]["lead"] > 0
    for lists, rules in zip(pooled, ({}, {"exclude_items": barred}), strict=True):
        with pytest.warns(LightrecWarning):
            whole = load("run").recommend(users, **rules)
        assert len(lists) == len(whole) and len(lists.join(whole, ["user", "item"])) > (0.85 if rules else 0.99) * len(
            whole
        )


def test_each_part_may_be_scored_on_a_sample_of_its_own(lightrec, log):
    whole = lightrec.fit("log.csv --config popular --data.split random", "whole")
    results = lightrec.fit("log.csv --config popular --data.split random --data.scored_users '{validation: 5}'")
    assert results["scored_users"] == {"validation": 5}
    assert results["test"] == whole["test"] and results["validation"] != whole["validation"]


def test_only_a_part_that_earns_weight_is_solved_in_full(lightrec, log, monkeypatch):
    monkeypatch.setattr("lightrec.models.ridge.SKETCHED_COLUMNS", 30)
    solved, inverse = set(), _Ridge._inverse
    monkeypatch.setattr(
        _Ridge, "_inverse", lambda *of: solved.add((of[0].display_name, of[0]._is_sketched)) or inverse(*of)
    )
    monkeypatch.setattr("lightrec.training.plan._MOST_TRAINED_WITH_ORDER", 0)
    results = lightrec.fit("log.csv --refit true")
    idle = {name for name, row in results["choice"].items() if not row["weight"]}
    assert results["epochs"]["trained"] == 0 and "RecencyRidge" in idle and ("RecencyRidge", True) in solved
    assert not {name for name, is_sketched in solved if not is_sketched} & idle
    assert isinstance(load("run")._saved.parts.encoder, Blend)


def test_a_budget_that_cannot_be_kept_says_so_and_still_gives_a_model(lightrec):
    demo_log().write_csv("log.csv")
    outcome = lightrec("fit log.csv --time_budget 0.01 --out run --report false")
    assert "cannot be kept" in outcome.err and "ChebyCF is left out" in outcome.err
    assert len(load("run").recommend(k=1)) == 1200


def test_too_many_rows_for_a_budget_are_told_once_and_before_they_are_read(lightrec, log, monkeypatch):
    monkeypatch.setattr("lightrec.data.io.open._ROWS_PER_SECOND", 0.1)
    told = lightrec("fit log.csv --config popular --time_budget 1000 --report false").err
    assert "about 24" in told.splitlines()[0] and told.count("cannot be kept") == 1


def test_optional_work_ends_at_its_deadline_and_other_work_does_not():
    done = []
    with budget.until(time.monotonic() - 1):
        with budget.optional("It"):
            done += list(progress.tracked("ab"))
        done += list(progress.tracked("cd"))
    with budget.until(time.monotonic() + 1000), budget.share(0.25):
        assert 200 < budget.seconds_left() <= 250
    assert done == ["c", "d"] and not budget.is_limited()


def test_a_long_stage_says_how_far_it_is(monkeypatch, caplog):
    monkeypatch.setattr(progress, "_SECONDS_PER_LINE", 0.001)
    with caplog.at_level(logging.INFO, "lightrec"), progress.stage("Outer"), progress.stage("Inner"):
        for chunk in progress.tracked(range(4)):
            while chunk == 1 and "25%" not in caplog.text:
                time.sleep(0.001)
    assert "Inner: 0 s, 25% of this pass." in caplog.text
