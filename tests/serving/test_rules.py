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


def test_rules_fail_closed(lightrec):
    Path("log.csv").write_text("user,item\n" + "".join(f"u{item},{item}\n" for item in range(10, 15)))
    lightrec.fit("--config popular --data.path log.csv --data.split none")

    def command(flag, *texts):
        for place, text in enumerate(texts):
            Path(f"{place}.txt").write_text(text)
        return "recommend run --user u14 " + " ".join(f"--{flag} {place}.txt" for place in range(len(texts)))

    for *given, left in [
        ("exclude-items", "10.0\n99\n", "11 12 13"),
        ("exclude-items", "10, 11, 12, 99\n", "13"),
        ("exclude-items", "10 11", "12 13"),
        ("exclude-items", '[10,\n"11"]', "12 13"),
        ("exclude-items", "10\n", "", "item,reason\n", "item,reason\n11,recall\n", "12 13"),
        ("exclude-items", "\n", "10 11 12 13"),
        ("exclude-pairs", "user,item\nu14,10.0\n", "", "user,item\nu14,12\nu10,13\n", "11 13"),
        ("only-items", ",item\n0,11\n1,12\n", "11 12"),
    ]:
        assert [row["item"] for row in lightrec(command(*given)).rows] == left.split(), given
    for *given, message in [
        ("exclude-items", "10\n", "98\n99\n", "knows none of the items in 1.txt"),
        ("exclude-items", "10\n011\n", "has '011', but the log has '11'"),
        ("exclude-items", "10,11\n12,13\n", "ids in several columns"),
        ("exclude-items", "10\n11 12\n", "'11 12' is several of the items"),
        ("exclude-items", "user,item\nu10,11\n", "use --exclude-pairs"),
        ("exclude-pairs", "user,item\nu14,99\n", "knows none of the items"),
        ("exclude-pairs", "user,item\n14,10\n", "knows none of the users"),
        ("exclude-pairs", "user,item\nu14,10\n,11\n", "line 3: a pair needs both"),
        ("only-items", "item,in_stock\n10,3\n11,0\n", "use --catalog with --where"),
        ("only-items", "item,lieferbar\n10,true\n11,false\n", "use --catalog with --where"),
        ("only-items", "10,3\n11,0\n", "use --catalog with --where"),
        ("only-items", "10\n", "11\n", "--only-items is given twice"),
        ("only-items", "", "knows none of the items"),
    ]:
        assert message in lightrec.refusal(command(*given)), given
    with pytest.raises(LightrecError, match="knows none of the items to exclude"):
        load("run").recommend(exclude_items=["99"])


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
    with pytest.raises(LightrecError, match="numbers in price"):
        meeting("price < 1 OR price IS NULL", price=["call us", *map(str, range(20))])


def test_an_item_with_several_rows_must_meet_a_condition_in_each(run):
    table = pl.DataFrame({"item": ["i1", "i2", "i1", "i2", "i1"], "stock": [4, 1, 0, None, 4]})
    assert run.recommend("u0", catalog=table, where="stock > 0")["item"].to_list() == ["i2"]
    with pytest.raises(LightrecError, match="disagree in stock for 1 item, such as 'i1'"):
        having(run, table, stock=[4])


def test_a_history_dated_2099_does_not_move_the_present(lightrec):
    Path("log.csv").write_text("user,item,date\na,x,2024-01-01\nb,y,2024-01-31\n")
    lightrec.fit(
        "--config buy-again --model.encoder.half_life 30 --data.path log.csv --data.repeats true --data.split none"
    )
    history = pl.DataFrame({"user": "a", "item": "y", "date": ["2099-01-01"]})
    assert load("run").recommend(history=history)["item", "score"].rows() == [("y", 1), ("x", 0.5)]
