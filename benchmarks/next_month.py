"""One `default` run on a shop's sales before a date, scored on the month after: lists, shelves, carts and audiences.

python benchmarks next_month
"""

import argparse
import shutil
import warnings
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import polars as pl

import lightrec
from lightrec.data.named.sets import SETS
from lightrec.serving.run import Run
from runs import fit, formatted, print_table

CUT, MONTH = date(2011, 11, 10), timedelta(days=30)
ITEMS, PROSPECTS = 100, 300
PAIR = ["user", "item"]
FITS = {
    "default": ["--config=default"],
    "without-repeats": ["--config=default", "--data.repeats=false"],
    "buy-again": ["--config=buy-again"],
    "trending": ["--config=trending", "--data.repeats=false"],  # with repeats, it would choose too long a half-life
}


def earlier_files(folder: Path, cut: date) -> Path:
    """Copy the raw files of the days before the cut into a folder, and return it."""
    source = SETS["online-retail"]
    folder.mkdir(parents=True, exist_ok=True)
    for day in source.files["train"].locate(source.credit).iterdir():
        if day.name < str(cut):
            shutil.copy(day, folder)
    return folder


def events(where: str) -> pl.DataFrame:
    dataset = lightrec.InteractionData(name="online-retail", where=where, split="none", repeats=True).dataset
    had = dataset.graph.histories
    return pl.DataFrame(
        {"user": dataset.users.at(had.users), "item": dataset.items.at(had.items), "time": had.times.numpy()}
    )


def recall(lists: pl.DataFrame, wanted: pl.DataFrame, key: str = "user") -> float:
    is_hit = wanted.join(lists, on=[key, "item"], how="left").select(key, pl.col("rank").is_not_null())
    return is_hit.group_by(key).mean()["rank"].mean()


def shelves(runs: dict[str, Run], before: pl.DataFrame, after: pl.DataFrame) -> list[list[str]]:
    after = after.select(PAIR).unique().join(before, on="user", how="semi")
    new = after.join(before, on=PAIR, how="anti")
    tasks = {
        "All purchases": (after, None, "buy-again", "default"),
        "`--shelf new`": (new, "new", "trending", "default"),
        "The same, from a fit without repeats": (new, "new", "trending", "without-repeats"),
        "`--shelf again`": (after.join(before, on=PAIR, how="semi"), "again", "buy-again", "default"),
    }
    rows = []
    for task, (wanted, shelf, baseline, model) in tasks.items():
        users = wanted["user"].unique()
        rival, ours = (recall(runs[name].recommend(users, 20, shelf=shelf), wanted) for name in (baseline, model))
        rows.append(
            [f"{task}: Recall@20", f"{len(users):,} customers", formatted(ours), f"{formatted(rival)}, `{baseline}`"]
        )
    return rows


def carts(runs: dict[str, Run], before: pl.DataFrame, after: pl.DataFrame) -> list[list[str]]:
    """Give two random items of each order that has at least four, and look for the rest."""
    lines = after.unique().sort("time", *PAIR).with_columns(order=pl.struct("user", "time").rank("dense"))
    lines = lines.filter(pl.len().over("order") >= 4).sample(fraction=1, shuffle=True, seed=0)
    is_given = pl.int_range(pl.len()).over("order") < 2
    baskets, rest = lines.filter(is_given).group_by("order", "user").agg("item"), lines.filter(~is_given)
    rows = []
    for task, orders in {
        "a guest": baskets.with_columns(user=None),
        "a known customer": baskets.join(before, on="user", how="semi"),
    }.items():
        ours, rival = (
            recall(
                pl.concat(
                    runs[name]
                    .recommend(user, 10, basket=basket, include_seen=name == "trending")
                    .with_columns(order=pl.lit(order, pl.UInt32))
                    for order, user, basket in orders.iter_rows()
                ),
                rest.join(orders, on="order", how="semi"),
                "order",
            )
            for name in ("default", "trending")
        )
        rows.append(
            [
                f"The cart of {task}: Recall@10",
                f"{len(orders):,} orders",
                formatted(ours),
                f"{formatted(rival)}, `trending`",
            ]
        )
    return rows


def audiences(run: Run, before: pl.DataFrame, after: pl.DataFrame, cut: date) -> list[list[str]]:
    """Count the buyers among the prospects of recent best sellers, beside the best of several kinds of activity."""

    def since(days: int) -> pl.Expr:
        return pl.col("time") >= (datetime(*cut.timetuple()[:3], tzinfo=UTC) - timedelta(days)).timestamp() * 1e6

    def buyers(prospects: pl.DataFrame) -> int:
        return len(prospects.join(after, on=PAIR, how="semi"))

    sellers = before.filter(since(30)).group_by("item").len().sort("len", "item", descending=True)[:ITEMS, ["item"]]
    prospects = sellers.join(before.select("user").unique(), how="cross").join(before, on=PAIR, how="anti")
    rival = max(
        buyers(
            prospects.join(before.filter(since(days)).group_by("user").agg(count=count), on="user")
            .sort("count", "user", descending=True)
            .group_by("item")
            .head(PROSPECTS)
        )
        for days in (30, 90, 1000)
        for count in (pl.len(), pl.n_unique("time"), pl.n_unique("item"))
    )
    ours = buyers(run.audience(sellers["item"], PROSPECTS, shelf="new"))
    return [["Audiences: buyers", f"{ITEMS} items", f"{ours:,}", f"{rival:,}, the most active"]]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path("runs/next-month"))
    parser.add_argument("--cut", type=date.fromisoformat, default=CUT, help="an earlier one is for trying ideas")
    warnings.filterwarnings("ignore", ".* in the basket went unused")  # items that are new since the cut
    folder, cut = vars(parser.parse_args()).values()
    before, after = (
        events(f"InvoiceDate < '{cut}'"),
        events(f"InvoiceDate >= '{cut}' AND InvoiceDate < '{cut + MONTH}'"),
    )
    log = earlier_files(folder / f"log-{cut}", cut)
    fits = {name: fit([*flags, str(log), "--report=false"], folder / f"{name}-{cut}") for name, flags in FITS.items()}
    runs = {name: lightrec.load(of.folder) for name, of in fits.items()}
    rows = [*shelves(runs, before, after), *carts(runs, before, after), *audiences(runs["default"], before, after, cut)]
    print_table(["", "Over", "`default`", "The baseline"], rows)
    lists = runs["default"].recommend(k=20)
    print(f"Hits: {lists['score'].sum():,.0f} predicted, {len(lists.join(after, on=PAIR, how='semi')):,} observed.")
    print(f"The fit printed a test Recall@20 of {formatted(fits['default'].results['test']['recall@20'])}.")
