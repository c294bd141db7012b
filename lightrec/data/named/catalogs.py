"""The public sets whose files are no tables."""

import json
from pathlib import Path

import polars as pl


def citeulike_log(users: Path) -> pl.DataFrame:
    """Line n has a count, and then user n's articles."""
    lines = users.read_text().splitlines()
    return pl.DataFrame(
        [(user, item) for user, line in enumerate(lines) for item in line.split()[1:]], ["user", "item"], orient="row"
    )


def citeulike_articles(counts: Path, vocabulary: Path) -> pl.DataFrame:
    """Line n has a count, and then article n's pairs of a word's number and how often it occurs."""
    words = vocabulary.read_text().split()
    bags = ([pair.split(":") for pair in line.split()[1:]] for line in counts.read_text().splitlines())
    texts = ["".join(f"{words[int(word)]} " * int(times) for word, times in bag) for bag in bags]
    return pl.DataFrame({"words": texts}).with_row_index("item")


def beauty_attributes(attributes: Path) -> pl.DataFrame:
    of_items = json.loads(attributes.read_text())
    return pl.DataFrame({"item": list(of_items), "attributes": list(of_items.values())})
