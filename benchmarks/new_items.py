"""What features are worth, for new items and for old ones.

python benchmarks new_items [alone together shop movielens beauty] [--text-model NAME]
"""

import argparse
import os
from pathlib import Path

import numpy as np
import polars as pl

from lightrec import InteractionData
from lightrec.data.named.sets import SETS
from runs import as_arguments, edge_frames, fit, formatted, print_table

KINDS = {"old_items": "Old items", "new_items": "New items", "among_new_items": "New items, ranked alone"}
NONE = "--data.item_features=[]"
SHOP = ["--data.name=online-retail", "--data.where=Quantity > 0", "--data.test_days=30"]


def alone(folder: Path, text: list[str]) -> dict[str, list[str]]:
    """CiteULike-t, with every fifth article new."""
    (listed := folder / "new.txt").write_text("".join(f"{item}\n" for item in range(0, 25_975, 5)))
    data = ["--data.name=citeulike-t", "--data.split=new_items", f"--data.test_items={listed}"]
    return {
        "content": ["--config=content", *data, "--data.validation_share=0"],
        "best": ["--config=citeulike-t/best", *data],
        "default": data,
    }


def together(folder: Path, text: list[str]) -> dict[str, list[str]]:
    """The same articles, and a fifth of the other edges, as the test."""
    edges = pl.concat(edge_frames("citeulike-t").values()).sort("user", "item")
    is_test = (edges["item"].cast(int) % 5 == 0) | pl.Series(np.random.default_rng(0).random(len(edges)) < 0.2)
    SETS["citeulike-t"].item_table().write_parquet(folder / "articles.parquet")
    data = [
        *as_arguments({"train": edges.filter(~is_test), "test": edges.filter(is_test)}, folder),
        "--data.split=random",
    ]
    return {"default": [*data, f"--data.items_path={folder}/articles.parquet"], "default, without features": data}


def shop(folder: Path, text: list[str]) -> dict[str, list[str]]:
    data = [*SHOP, f"--data.items_path={data_folder() / 'online-retail'}", "--data.item_features=[Description]", *text]
    return {"content": ["--config=content", *data], "default": data}


def movielens(folder: Path, text: list[str]) -> dict[str, list[str]]:
    data, table = (
        ["--data.name=movielens-small"],
        [f"--data.items_path={data_folder() / 'ml-latest-small/movies.csv'}", *text],
    )
    new = ["--config=content", *data, *table, "--data.split=new_items"]
    return {"content, on new_items": new, "default": [*data, *table], "default, without features": data}


def beauty(folder: Path, text: list[str]) -> dict[str, list[str]]:
    """A time budget would give the two fits unequal epochs."""
    data = ["--data.name=amazon-beauty", "--trainer.max_epochs=10"]
    return {"default": data, "default, without features": [*data, NONE]}


def newest_items_recall() -> float:
    """On the shop's items first sold in the test period, of one list: the 20 items whose first sale is the latest."""
    dataset = InteractionData(name="online-retail", where="Quantity > 0", test_days=30).dataset
    events = dataset.events.histories
    first = pl.DataFrame({"item": events.items.numpy(), "time": events.times.numpy()}).group_by("item").min()
    test = pl.DataFrame(dataset.edges["test"].numpy(), ["user", "item"], orient="col")
    new = test.filter((dataset.graph.item_degrees[dataset.edges["test"][1]] == 0).numpy())
    return (
        new.group_by("user")
        .agg(pl.col("item").is_in(first.top_k(20, by="time")["item"].implode()).mean())["item"]
        .mean()
    )


def data_folder() -> Path:
    return Path(os.environ["LIGHTREC_DATA"]).absolute()


CASES = {case.__name__: case for case in (alone, together, shop, movielens, beauty)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", default=list(CASES))
    parser.add_argument("--only", default="", help="the start of the fits' labels, such as content")
    parser.add_argument("--text-model")
    parser.add_argument("--folder", type=Path, default=Path("runs/new-items"))
    options, rows = parser.parse_args(), []
    text = [f"--data.text_model={options.text_model}"] if options.text_model else []
    for name in options.names:
        (folder := options.folder.absolute() / f"{name}{'-sentences' * bool(text)}").mkdir(parents=True, exist_ok=True)
        for label, arguments in CASES[name](folder, text).items():
            if label.startswith(options.only):
                results = fit(
                    [*arguments, "--report=false"], folder / label.replace(", ", "-").replace(" ", "-")
                ).results
                recalls = [results["test"], *(results.get(kind, {}).get("test") for kind in KINDS)]
                rows.append([name, label, *(formatted(of["recall@20"]) if of else "" for of in recalls)])
    print_table(["Data", "Fit", "All items", *KINDS.values()], rows)
    if "shop" in options.names:
        print(f"The shop's newest items find {formatted(newest_items_recall())} of the new ones.")
