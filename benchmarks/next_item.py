"""Models that read the order of events, on Amazon Beauty's next item.

python benchmarks next_item [--fits beauty-best ...]
"""

import argparse
from pathlib import Path

from runs import fit, formatted, print_table

FITS = {
    "beauty-sasrec": ["--config=beauty/sasrec"],
    "beauty-best": ["--config=beauty/best"],
    "beauty-default": ["--data.name=amazon-beauty", "--data.item_features=[]"],
}


def row(name: str, folder: Path) -> list[str]:
    fitted = fit(FITS[name], folder / name)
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
