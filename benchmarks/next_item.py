"""Models that read time and order, beside the strongest baseline, on real logs and on large synthetic ones.

LIGHTREC_DATA=... python benchmarks/next_item.py [--fits beauty-best ...]
"""

import argparse
from pathlib import Path

from runs import fit, formatted, print_table
from synthetic_times import write_baskets, write_walks

BY_DATE = ["--data.repeats=true", "--data.validation_days=28", "--data.test_days=28"]
FITS = {
    "beauty-sasrec": ["--config=beauty/sasrec"],
    "beauty-best": ["--config=beauty/best"],
    "beauty-default": ["--data.name=amazon-beauty", "--data.item_features=[]"],
    "walks": ["--data.split=leave_one_out"],
    "baskets": BY_DATE,
}
SYNTHETIC = {
    "walks": lambda path: write_walks(path, 1_200_000, users=100_000, items=70_000),
    "baskets": lambda path: write_baskets(path, 1_400_000, users=2_500, items=70_000),
}


def row(name: str, folder: Path) -> list[str]:
    log = [f"--data.path={SYNTHETIC[name](folder / f'{name}.parquet')}", "--refit=false"] if name in SYNTHETIC else []
    fitted = fit([*FITS[name], *log], folder / name)
    test, rival = fitted.results["test"], fitted.results["strongest_baseline"]
    metrics = [formatted(test[metric]) for metric in ("recall@10", "ndcg@10", "recall@20")]
    costs = [f"{fitted.results['seconds']['total'] / 60:.1f}", f"{fitted.peak_bytes / 1e9:.1f}"]
    return [name, *metrics, f"{formatted(rival['value'])} (`{rival['name']}`)", *costs]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fits", nargs="+", choices=FITS, default=FITS)
    parser.add_argument("--folder", type=Path, default=Path("runs/next-item"))
    options = parser.parse_args()
    rows = [row(name, options.folder.absolute()) for name in options.fits]
    print_table(["Fit", "Recall@10", "nDCG@10", "Recall@20", "The baseline's", "Minutes", "Peak GB"], rows)
