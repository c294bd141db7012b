"""Rules, baskets and reasons."""

import random
from collections import Counter
from pathlib import Path

import polars as pl
import pytest
import torch

from lightrec import LightrecError, LightrecWarning, load
from lightrec.ranking.constraints import capped_top_k


@pytest.fixture
def run(lightrec, log):
    lightrec.fit("--config ease --model.encoder.ridge 3 --data.path log.csv --data.split none")
    rows = [(f"i{item}", f"Thing {item}", "abc"[item // 12], item % 2, 5.5 + item) for item in range(36)]
    pl.DataFrame(rows, ["sku", "name", "category", "in_stock", "price"], orient="row").write_csv("catalog.csv")
    return load("run")


def numbers(rows):
    return [int(row["item"][1:]) for row in rows]


def having(run, catalog, **values):
    return len(run.recommend("u0", 36, catalog=catalog, filter=values, include_seen=True))


def test_rules_come_before_the_cut(lightrec, run):
    everything = numbers(lightrec("recommend run --user u0 -k 36").rows)
    Path("pairs.csv").write_text(f"user,item\nu0,i{next(item for item in everything if item % 2)}\nu1,i3\n")
    flags = "--catalog catalog.csv --where 'in_stock > 0' --where 'price < 35' --max-per category=2"
    rows = lightrec(f"recommend run --user u0 -k 5 {flags} --exclude-pairs pairs.csv").rows
    allowed = [item for item in everything if item % 2 and item < 30][1:]
    capped = [item for place, item in enumerate(allowed) if sum(of // 12 == item // 12 for of in allowed[:place]) < 2]
    assert numbers(rows) == capped[:5] and len(rows) == 5 and rows[0]["title"] == f"Thing {capped[0]}"
    similar = lightrec(f"similar run --item i0 -k 9 {flags}").rows
    assert Counter(int(row["similar"][1:]) // 12 for row in similar) == {0: 2, 1: 2, 2: 2}


@pytest.mark.parametrize("seed", range(5))
def test_caps_are_a_greedy_pass_down_the_whole_ranking(seed):
    chance = random.Random(seed)
    scores, caps = torch.randn(4, 60), [(torch.randint(-1, chance.randint(1, 9), (60,)), most) for most in (1, 3)]
    for row, listed in zip(scores, capped_top_k(scores.clone(), 12, caps)[0].tolist(), strict=True):
        taken = []
        for item in row.argsort(descending=True).tolist():
            if all(of[item] < 0 or (of[taken] == of[item]).sum() < most for of, most in caps):
                taken.append(item)
        assert listed == [*taken, *[-1] * 12][:12]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--where 'price < 3'", "Give them with --catalog"),
        ("--catalog catalog.csv --where 'prise < 3'", "Did you mean price?"),
        ("--catalog catalog.csv --where 'price < 3'", "No item in the catalogue meets"),
        ("--catalog catalog.csv --max-per category=0", "must be 1 or more"),
        ("--as-of soon", "'soon' is no clear time"),
    ],
)
def test_a_rule_that_cannot_hold(lightrec, run, flags, message):
    assert message in lightrec.refusal(f"recommend run {flags}")


def test_a_table_that_says_more_than_its_ids_names_the_flag_that_was_meant(lightrec, run):
    Path("pairs.csv").write_text("user,item\nu1,i3\n")
    barred = lightrec("recommend run --exclude-items pairs.csv")
    assert "use --exclude-pairs" in barred.err and 3 not in numbers(barred.rows)
    assert "use --catalog with --where" in lightrec("recommend run --only-items catalog.csv").err


def test_a_basket_is_a_history_and_a_history_goes_with_users(lightrec, run):
    Path("today.csv").write_text("user,item\nvisitor,i30\nu0,i30\nu0,i31\n")
    by_history = lightrec("recommend run --history today.csv").rows
    assert lightrec("recommend run --basket i30").rows == by_history[:10]
    both = lightrec("recommend run --history today.csv --user u0 u1").rows
    assert both == by_history[10:] + lightrec("recommend run --user u1").rows


def test_as_of_moves_on_from_the_last_event_but_never_back(lightrec):
    Path("log.csv").write_text("user,item,date\na,x,2024-01-01\na,y,2024-03-01\nb,y,2024-03-01\n")
    lightrec.fit(
        "--config buy-again --model.encoder.half_life 30 --data.path log.csv --data.repeats true --data.split none"
    )
    first = [lightrec(f"recommend run --user a --as-of {time}").rows[0] for time in ("2024-03-01", "2024-03-31")]
    assert [(row["item"], float(row["score"])) for row in first] == [("y", 1), ("y", 0.5)]
    assert "last event, at 2024-03-01 00:00:00," in lightrec.refusal("recommend run --user a --as-of 2024-01-31")


@pytest.mark.parametrize(("preset", "label"), [("ease", ""), ("lightgcn", " (approximate)")])
def test_removing_the_named_item_lowers_the_score_most(lightrec, log, preset, label):
    lightrec.fit(f"--config {preset} --data.path log.csv --data.split none --trainer.max_epochs 5")
    run, basket = load("run"), ["i0", "i1", "i14", "i27"]
    for row in run.recommend(basket=basket, k=4, explain=True).iter_rows(named=True):
        without = {had: run.recommend(basket=set(basket) - {had}, only_items=row["item"])["score"][0] for had in basket}
        named = row["because"].split()[1]
        assert without[named] == pytest.approx(min(without.values())) and without[named] < row["score"]
        assert row["because"].endswith(label) and ("approximate" in row["because"]) == bool(label)


def test_the_other_reasons(lightrec, log):
    lightrec.fit("--config buy-again --data.path log.csv --data.repeats true --data.split none")
    reasons = [row["because"] for row in lightrec("recommend run --user u0 nobody -k 9 --explain").rows]
    assert reasons == ["repeat"] * 8 + ["popular"] * 10


def test_a_basket_is_as_recent_as_the_query(run):
    assert run.recommend(basket="i30", as_of=1_700_000_009).equals(run.recommend(basket="i30"))


def test_filters_and_caps_count_each_tag(run):
    ids = [f"i{item}" for item in range(36)]
    tags = [["Sale", "eco"], ["sale", "gift"], ["gift"], ["toy", "toy"]] * 9
    for cells in (tags, *([between.join(of) for of in tags] for between in ("|", "; ", ", "))):
        table = pl.DataFrame({"item": ids, "tags": cells})
        assert having(run, table, tags=["sale"]) == 18
        listed = run.recommend("u0", 36, catalog=table, max_per={"tags": 2})["item"]
        counts = Counter(tag.lower() for item in listed for tag in set(tags[ids.index(item)]))
        assert max(counts.values()) == counts["toy"] == counts["gift"] == 2
    brands = pl.DataFrame({"item": ids, "brand": ["A, Inc.", "B, Inc.", *"CD" * 17], "empty": None})
    assert len(run.recommend("u0", catalog=brands, max_per={"brand": 1, "empty": 1}, include_seen=True)) == 4


def test_a_path_of_categories_is_matched_by_any_part_and_capped_as_a_whole(run):
    table = pl.DataFrame({"item": [f"i{item}" for item in range(36)], "path": ["Home > Kitchen", "Home > Bath"] * 18})
    assert [having(run, table, path=[value]) for value in ("Home", "Bath", "Home > Bath")] == [36, 18, 18]
    assert len(run.recommend("u0", catalog=table, max_per={"path": 2})) == 4


def test_a_condition_reads_numbers_as_a_fit_does(run):
    def meeting(where, **columns):
        table = pl.DataFrame(columns).with_columns(item=pl.format("i{}", pl.int_range(pl.len())))
        return sorted(run.recommend("u0", 36, catalog=table, where=where, include_seen=True)["item"])

    assert meeting("price < 20 AND code LIKE '0%'", price=["$12.50", "N/A", "$100"], code=["01", "02", "03"]) == ["i0"]
    assert meeting("price > cost", price=["$100", "$9", "$30"], cost=["$20", "$10", "$4"]) == ["i0", "i2"]
    with pytest.warns(LightrecWarning, match="'12,50'"):
        assert meeting("price < 2", price=["1.5", "12,50", *(f"{whole}.25" for whole in range(2, 30))]) == ["i0"]
    assert meeting("added > '2024-01-01'", added=["2024-03-31", "N/A"]) == ["i0"]
    with pytest.warns(LightrecWarning, match="numbers in price.*'call us' for 'i0'"):
        assert meeting("price < 1", price=["call us", *map(str, range(20))]) == ["i1"]
    with pytest.raises(LightrecError, match=r"numbers in price.*'call us' for 'i1'"):
        meeting("kind = 'a' AND price < 20", kind=["a", "b"], price=["5", "call us"])
    with pytest.warns(LightrecWarning, match="disagree in stock for 1 item, such as 'i1'"):
        run.recommend("u0", catalog=pl.DataFrame({"item": ["i1", "i2"] * 2, "stock": [0, 1, 4, 1]}), where="stock > 0")


def test_ids_in_another_spelling_are_pointed_out(lightrec):
    Path("log.csv").write_text("user,item\n1.0,017\n2.0,017\n2.0,100\n")
    lightrec.fit("--config popular --data.path log.csv --data.split none")
    Path("pairs.csv").write_text("user,item\n1,100\n")
    assert "knows '1.0', but not '1'" in lightrec("recommend run --exclude-pairs pairs.csv").err
    Path("catalog.csv").write_text("item,stock\n17,1\n100,1\n")
    assert "such as '17' for '017'" in lightrec("recommend run --catalog catalog.csv").err
