"""`lightrec table` of the published models on Gowalla's fixed split, and then the same beside their published metrics.

python benchmarks gowalla [gfcf ease ...]

Finished fits are kept and not repeated, and a fit that was cut off carries on.
"""

import argparse
from pathlib import Path

from runs import formatted, print_table, table

# Each preset under gowalla/, with its published Recall@20 and nDCG@20. The sources are in docs/benchmarks.md.
PUBLISHED: dict[str, tuple[float, float] | None] = {
    "popular": (0.0416, 0.0316),
    "gfcf": (0.1849, 0.1518),
    "chebycf": (0.1941, 0.1616),
    "userknn": (0.1685, 0.1370),
    "itemknn": (0.1409, 0.1165),
    "rp3beta": (0.1829, 0.1520),
    "ease": (0.1765, 0.1467),
    "mf": (0.1627, 0.1378),
    "lightgcn": (0.1826, 0.1545),
    "ultragcn": (0.1863, 0.1580),
    "ngcf": (0.1556, 0.1320),
    "ngcf-last": None,
    "multvae": (0.1641, 0.1335),
    "dgcf": (0.1736, 0.1477),
    "sgl": None,
    "sgl-control": None,
}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(PUBLISHED)} (default: all)")
    parser.add_argument("--folder", type=Path, default=Path("runs/gowalla"))
    options = parser.parse_args()
    if unknown := set(options.names) - PUBLISHED.keys():
        parser.error(f"unknown: {', '.join(sorted(unknown))}")
    names = options.names or PUBLISHED
    measured = table({name: [f"gowalla/{name}"] for name in names}, ["--seeds=1"], options.folder)
    cells = {name: (PUBLISHED[name] or (), measured.filter(model=name)["mean"]) for name in names}
    print_table(
        ["Preset", "Published", "Measured"],
        ([f"`gowalla/{name}`", *(" / ".join(map(formatted, of)) or "none" for of in cells[name])] for name in names),
    )
