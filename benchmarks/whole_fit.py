"""The whole command `lightrec fit` on Gowalla: `default`, beside `gfcf` and the first release's `default`.

LIGHTREC_DATA=... python benchmarks/whole_fit.py RELEASE

RELEASE is a checkout of the first release.
"""

import json
import sys
import tempfile
from pathlib import Path

from runs import formatted, print_table, python
from timing import timed


def row(label: str, preset: str, release: str | None = None) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        command = ["-m", "lightrec", "fit", f"--config={preset}", "--data.name=gowalla", f"--out={folder}"]
        seconds = timed(lambda: python(*command, within=release))
        results = json.loads(Path(folder, "results.json").read_text())
    return [label, *(formatted(results[part]["recall@20"]) for part in ("validation", "test")), f"{seconds:.0f}"]


if __name__ == "__main__":
    release = Path(sys.argv[1]).absolute()
    fits = [
        ("`default`", "default"),
        ("`gfcf`", "gfcf"),
        ("The first release's `default`", str(release / "configs/default.yaml"), str(release)),
    ]
    print_table(["Fit", "Validation Recall@20", "Test Recall@20", "Seconds"], (row(*fit) for fit in fits))
