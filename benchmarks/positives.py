"""Curricula over the positives, beside their random control and none at all.

python benchmarks positives
"""

import argparse
from pathlib import Path

from runs import table

SELECTORS = {
    "none": {},
    "random": {"model.selector": "ByDegree", "model.selector.order": "random"},
    "ByDegree": {"model.selector": "ByDegree"},
    "ByLoss": {"model.selector": "ByLoss"},
    "ByAge": {"model.selector": "ByAge"},
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path("runs/positives"))
    options = parser.parse_args()
    for name, left_out in {"movielens-small": None, "lastfm": "ByAge"}.items():  # Last.fm has no times
        models = {label: ["lightgcn-dns", keys] for label, keys in SELECTORS.items() if label != left_out}
        flags, folder = [f"--sets={name}", "--metric=recall@20"], options.folder / name
        table({"none": models["none"]}, flags, folder)
        teacher = next(folder.glob("table/*/none-*/seed-0"))  # self-taught, as in the paper
        models["ByTeacher"] = ["lightgcn-dns", {"model.selector": "ByTeacher", "model.selector.teacher": str(teacher)}]
        table(models, flags, folder)
