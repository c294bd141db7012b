"""The whole command `lightrec fit` on Gowalla: `default` beside `gfcf`.

LIGHTREC_DATA=... python benchmarks/whole_fit.py
"""

import json
import tempfile
from pathlib import Path

from runs import formatted, print_table, python
from timing import timed


def row(preset: str) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        command = ["-m", "lightrec", "fit", f"--config={preset}", "--data.name=gowalla", f"--out={folder}"]
        seconds = timed(lambda: python(*command))
        results = json.loads(Path(folder, "results.json").read_text())
    recalls = (formatted(results[part]["recall@20"]) for part in ("validation", "test"))
    return [f"`{preset}`", *recalls, f"{seconds:.0f}"]


if __name__ == "__main__":
    print_table(["Fit", "Validation Recall@20", "Test Recall@20", "Seconds"], map(row, ("default", "gfcf")))
