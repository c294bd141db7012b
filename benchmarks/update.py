"""`lightrec update` with the shop's latest days, beside the stale run and a fresh fit, scored on the month after.

python benchmarks update [--days 7 28] [--configs default mf]
"""

import argparse
import json
import shutil
from datetime import timedelta
from pathlib import Path

import lightrec
from next_month import CUT, PAIR, earlier_files, events, recall
from runs import formatted, measured, print_table


def timed(arguments: list[str], out: Path) -> dict[str, float]:
    """Run a command in a process of its own, unless that has been done, and return its wall and CPU seconds."""
    if not (record := out.with_suffix(".json")).exists():
        shutil.rmtree(out, ignore_errors=True)
        cost = measured([*arguments, f"--out={out}"])
        record.write_text(json.dumps({"wall": cost.seconds, "cpu": cost.processor_seconds}))
    return json.loads(record.read_text())


def cut_off(log: Path, days: int) -> tuple[Path, Path]:
    """Copy the log's files into two folders, one before its last days and one of those, and return them."""
    start = str(CUT - timedelta(days))
    before, latest = (log.with_name(f"{name}-{days}") for name in ("before", "latest"))
    for file in log.iterdir():
        (folder := before if file.name < start else latest).mkdir(exist_ok=True)
        shutil.copy(file, folder)
    return before, latest


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path("runs/update"))
    parser.add_argument("--days", type=int, nargs="+", default=[7])
    parser.add_argument("--configs", nargs="+", default=["default"])
    options = parser.parse_args()
    log = earlier_files(options.folder / "log", CUT)
    earlier, later = (events(f"InvoiceDate {sign} '{CUT}'") for sign in ("<", ">="))
    wanted, rows = later.select(PAIR).unique().join(earlier, on="user", how="semi"), []
    for config in options.configs:
        fresh = options.folder / f"{config}-fresh"
        fit = timed(["fit", str(log), f"--config={config}"], fresh)
        for days in options.days:
            before, latest = cut_off(log, days)
            stale, updated = (options.folder / f"{config}-{name}-{days}" for name in ("stale", "updated"))
            timed(["fit", str(before), f"--config={config}"], stale)
            update = timed(["update", str(stale), str(latest)], updated)
            growth = json.loads((updated / "results.json").read_text())["update"]["growth"]
            lists = (lightrec.load(run).recommend(wanted["user"].unique(), 20) for run in (stale, updated, fresh))
            recalls = [formatted(recall(of, wanted)) for of in lists]
            seconds = [f"{update[of]:.0f} of {fit[of]:.0f} s ({update[of] / fit[of]:.0%})" for of in ("wall", "cpu")]
            rows.append([f"`{config}`", f"{days} (+{growth:.0%})", *recalls, *seconds])
    print_table(["Model", "Days (events)", "Stale", "Updated", "Fresh fit", "Update of fit: wall", "CPU"], rows)
