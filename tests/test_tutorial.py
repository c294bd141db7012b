"""The tutorial's commands, in order."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import polars as pl

from helpers import ROOT, needs_data


@needs_data
def test_the_tutorial(lightrec):
    source = Path(os.environ["LIGHTREC_DATA"], "ml-latest-small")
    shutil.copy(source / "movies.csv", ".")
    # Without the rare films, each of the six solutions of EASE takes a moment.
    pl.read_csv(source / "ratings.csv").filter(pl.len().over("movieId") >= 20).write_csv("ratings.csv")
    Path("online-retail").mkdir()
    for day in sorted(source.with_name("online-retail").iterdir())[-90::6]:
        sales = pl.read_csv(day, infer_schema=False).filter(pl.col("StockCode").str.starts_with("207"))
        sales.write_csv(Path("online-retail", day.stem))
    outcomes = []
    for block in re.findall(r"```sh\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL):
        for command in block.splitlines():
            if command.startswith("lightrec "):
                outcomes.append(lightrec(command.removeprefix("lightrec ")))
            else:
                subprocess.run(command, shell=True, check=True)
    shop, _, _, _, _, known, in_stock, new_user, similar, _, tune, _, compare, _ = outcomes
    stock = dict(pl.read_csv("stock.csv", infer_schema=False)["movieId", "title"].rows())
    genres = dict(pl.read_csv("movies.csv")["title", "genres"].rows())

    next_month = pl.read_excel("next-month.xlsx")
    assert "buy-again" in shop.out and set(next_month["user"].value_counts()["count"]) == {10}
    assert set(next_month.filter(item="20725")["title"]) == {"LUNCH BAG RED RETROSPOT"}
    sales = pl.read_csv("online-retail/*", infer_schema=False)
    has_lunch_bags = pl.col("user").is_in(
        sales.filter(pl.col("Description").str.contains("LUNCH"))["CustomerID"].str.strip_suffix(".0").implode()
    )
    lists = pl.read_csv("with-new.csv", infer_schema=False)
    places = lists.group_by("user").agg(
        place=pl.col("rank").cast(int).filter(pl.col("item") == "NEW1").min().fill_null(21)
    )
    assert places.filter(has_lunch_bags)["place"].mean() + 3 < places.filter(~has_lunch_bags)["place"].mean()
    assert [row["source"] for row in known.rows] == ["model"] * 5 and all(row["title"] for row in known.rows)
    assert [stock[row["item"]] for row in in_stock.rows + new_user.rows] == [
        row["title"] for row in in_stock.rows + new_user.rows
    ]
    assert [row["source"] for row in in_stock.rows + new_user.rows] == ["model"] * 5 + ["history"] * 5
    assert any("Children" in genres[row["title"]] for row in new_user.rows)
    assert any(row["title"].startswith("Star Wars") for row in similar.rows[:2])
    assert len(pl.read_excel("lists.xlsx")) == 6710
    assert "model.encoder.ridge" in tune.out and re.search(r"recall@20 +runs/ease +EASE +0\.1", compare.out)
    assert "times as good" in (report := Path("runs/films/report.html").read_text()) and "(199" in report
