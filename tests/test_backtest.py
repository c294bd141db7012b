"""A backtest, from a shop's rows to its table and its page."""

import random
import shutil
from collections import defaultdict
from datetime import date, timedelta
from pathlib import Path

import polars as pl
import pytest
from scipy import stats

import lightrec as library
from lightrec import InteractionData, LightrecError
from lightrec.experiments.past import Past

HOSTILE = "=<img src=x onerror=alert(1)>" + "W" * 60
STARTS = [date(2024, 2, 10), date(2024, 2, 20)]  # of the last two periods of ten days


def sales():
    """60 days of 40 customers in two tastes. The last 4 customers and the item `late` appear only in February."""
    draw, rows = random.Random(0), []
    for day in range(60):
        for user in draw.sample(range(40 if day >= 45 else 36), 8):
            country = "Tiny" if user == 0 else ["France", HOSTILE, "Spain"][user % 3]
            for item in {"late"} if day >= 55 and user % 4 == 0 else draw.sample(range(12), 2):
                name = item if item == "late" else f"i{user % 2 * 12 + item}"
                when = date(2024, 1, 1) + timedelta(day)
                rows.append((f"person{user}", name, when, draw.randint(2, 5), draw.randint(50, 999), country))
    return pl.DataFrame(rows, ["user", "item", "date", "quantity", "cents", "country"], orient="row")


@pytest.fixture(scope="module")
def replayed(tmp_path_factory):
    out = tmp_path_factory.mktemp("backtest") / "out"
    keys = {"periods": 2, "days": 10, "k": 3, "by": "Country", "value": "quantity * cents / 100"}
    return library.backtest(sales(), "itemknn", out, **keys), out


def money_by_user(preset):
    """The obvious way: cut the rows, fit, list, and look each purchase up."""
    log, hits, money = sales(), defaultdict(set), defaultdict(float)
    for start in STARTS:
        earlier = log.filter(pl.col("date") < start)
        lists = library.fit(earlier, preset, report=False).recommend(k=3).select("user", "item").rows()
        for user, item, day, quantity, cents, _ in log.rows():
            if start <= day < start + timedelta(10) and user in earlier["user"]:
                money[user] += quantity * cents / 100 * ((user, item) in lists)
                hits[user] |= {(start, item)} if (user, item) in lists else set()
    return hits, money


def overall(table, measure):
    return table.filter(pl.col("group").is_null(), period="all", measure=measure).row(0, named=True)


def test_the_figures_are_those_of_fitting_on_the_earlier_rows(replayed):
    (table, out), (hits, money) = replayed, money_by_user("itemknn")
    assert overall(table, "hits")["model"] == sum(map(len, hits.values())) > 0
    assert overall(table, "reached")["model"] == sum(map(bool, hits.values()))
    row, interval = overall(table, "money"), stats.ttest_1samp(list(money.values()), 0).confidence_interval()
    expected = [sum(money.values()), *(len(money) * bound for bound in interval)]
    assert [row["model"], row["model_low"], row["model_high"]] == pytest.approx(expected, abs=0.01)
    assert row["customers"] == len(money) and row["lead"] == pytest.approx(row["model"] - row["baseline"], abs=0.02)
    assert row["baseline"] >= sum(money_by_user("buy-again")[1].values()) - 0.01
    of_hits = table.filter(measure="hits")
    assert of_hits.filter(pl.col("group").is_null())["first_day"].to_list() == [STARTS[0], *STARTS]
    for parts in (of_hits.filter(period="all").drop_nulls("group"), of_hits.filter(pl.col("group").is_null())[1:]):
        assert parts["model"].sum() == overall(table, "hits")["model"]
    assert set(pl.read_csv(out / "periods.csv")["group"]) == {None, "Spain", f"'{HOSTILE}", "(others)"}
    assert {file.name for file in out.iterdir()} == {"periods.csv", "report.html"} and not out.stat().st_mode & 0o077
    assert not any("person" in file.read_text() for file in out.iterdir())


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_the_page_reads_on_a_phone(replayed):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 360, "height": 800})
        page.goto((replayed[1] / "report.html").as_uri())
        text = page.inner_text("body")
        assert HOSTILE in text and not page.locator("img").count() and "foreseen, not caused" in text
        assert f"Money in the hits: {overall(replayed[0], 'money')['model']:,.0f} of" in text
        assert page.evaluate("document.documentElement.scrollWidth") <= 360


def rewound(log, **settings):
    past, data = Past(InteractionData.from_frames(log, **settings), 2, 10, None), InteractionData(**settings)
    past.rewind(data, past.bounds[0])
    return data.dataset


def test_nothing_later_reaches_a_fit():
    log = sales()
    returns = log.filter(pl.col("date") < STARTS[0])[::3].with_columns(date=date(2024, 2, 25), quantity=-99)
    undated = log[-5:].with_columns(date=None)
    sold = log.filter(pl.col("date") >= STARTS[0]).group_by("item").len("sold")
    catalog = pl.concat([sold, pl.DataFrame({"item": ["later still"]})], how="diagonal").sort("item")
    catalog = catalog.with_columns(colour=pl.Series(["red", "blue"] * 13))
    dataset = rewound(pl.concat([log, returns, undated], how="vertical_relaxed"), items_path=catalog)
    then = catalog[:24].drop("sold")
    expected = InteractionData.from_frames(log.filter(pl.col("date") < STARTS[0]), items_path=then).dataset
    assert dataset.matches(expected) and not dataset.types and not len(dataset.features["item"].extra)


def test_money_is_net_of_returns_and_only_targets_count():
    rows = [("old", 1, 1), ("kept", 20, 2), ("kept", 21, 1), ("part", 20, 10), ("part", 22, -4), ("old", 21, 1)]
    rows += [("back", 20, 3), ("back", 22, -3)]
    lines = "".join(f"a,{item},2024-01-{day:02},{quantity},$2.50\n" for item, day, quantity in rows)
    Path("orders.csv").write_text(f"user,item,date,quantity,price\n{lines}")
    Path("views.csv").write_text("user,item,date\na,seen,2024-01-21\n")
    settings = {"path": {"view": "views.csv", "purchase": "orders.csv"}, "value": "quantity * price"}
    past, earlier = Past(InteractionData(**settings), 1, 5, None), InteractionData(**settings, split="none")
    for repeats, expected in {False: {"kept": 7.5, "part": 15}, True: {"kept": 7.5, "part": 15, "old": 2.5}}.items():
        assert dict(past.taken(*past.bounds, repeats).select("item", "value").rows()) == expected
    past.rewind(earlier, past.bounds[0])
    assert list(earlier.dataset.items) == ["old"]


def test_the_command_replays_a_database_by_a_catalogue_s_column(lightrec, sqlite):
    sqlite.run("CREATE TABLE sales (user, item, date)")
    sqlite.run("INSERT INTO sales VALUES (?, ?, ?)", *sales()[:, :3].cast(pl.String).rows())
    Path("items.csv").write_text("item,aisle\n" + "".join(f"i{item},{'ab'[item // 12]}\n" for item in range(24)))
    command = f"backtest {sqlite.url} --data.query 'SELECT * FROM sales' --config popular --periods 1 --out out"
    said = lightrec(f"{command} --data.items_path items.csv --by aisle").out.splitlines()
    assert [line.split(":")[0] for line in said[:2]] == ["Hits", "Customers reached"] and "not caused" in said[2]
    assert set(pl.read_csv("out/periods.csv")["group"]) >= {"a", "b"}
    assert "never overwritten" in lightrec.refusal(command)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"days": 30}, "leave nothing to fit on"),
        ({"periods": 0}, "1 or more"),
        ({"by": "planet"}, "has a column 'planet'"),
        ({"value": "quantity * euros"}, "needs quantity and euros"),
        ({"value": "country"}, "must be a number"),
        ({"value": "2 *"}, "no SQL expression"),
        ({"time_column": False}, "needs dates"),
        ({"test": sales()}, "cuts the log itself"),
        ({"init_from": "run"}, "may know the periods"),
        ({"min_user_edges": 99}, "The fit before 2024-02-18 failed: The filters leave no edges"),
    ],
)
def test_a_refusal_names_its_cause_and_leaves_nothing(keys, cause):
    with pytest.raises(LightrecError, match=cause):
        library.backtest(sales(), "popular", "out", **keys)
    assert not list(Path().iterdir())
