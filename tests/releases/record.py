"""Records what the installed lightrec stores, for the tests that later releases must open it.

python tests/releases/record.py FOLDER
"""

import contextlib
import io
import os
import random
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from lightrec.cli import main

LOG = "--data.path log.csv --data.batch_size 256 --trainer.max_epochs 2"
TABLES = "--data.items_path items.csv --data.users_path users.csv"
BY_DATE = "--data.split date --data.validation_from 2024-09-01 --data.test_from 2024-11-01"
SMALL_MF = f"--config mf {LOG} --model.encoder.dim 4"
RUNS = {
    "reranker": f"{LOG} {BY_DATE} --model.encoder.main.dim 4 --data.repeats true --refit true",
    "features": f"{LOG} {BY_DATE} {TABLES} --model.encoder.main.dim 4 --model.feature_encoder FeatureSum --refit true",
    "sequence": f"--config sasrec {LOG} --model.encoder.dim 4 --model.encoder.history_length 6 "
    "--model.sampler.count 16 --data.split leave_one_out",
    "tuned": f"--config buy-again {LOG} {BY_DATE} --data.repeats true --data.half_life 90",
    "nested": f"--config nested.yaml {LOG}",
}
NESTED = """model:
  encoder:
    class_path: Blend
    init_args:
      main: {class_path: MF, init_args: {dim: 4}}
      others:
        - {class_path: Blend, init_args: {main: RecencyRidge, others: [Trending], reranker: MLP}}
"""
LISTS = {
    "lists.csv": "recommend {} -k 3",
    "lists-from-history.csv": "recommend {} -k 3 --history history.csv",
    "similar.csv": "similar {} -k 3 --item i1 i20",
}
FEATURE_LISTS = {
    "lists-from-tables.csv": "recommend {} -k 12 --user u1 u2 joined stranger --catalog today.csv "
    "--user-table joined.csv --explain"
}
# The first process stops dead once its second epoch is saved.
KILLED = """
import os, sys
from lightning.pytorch import Callback
from lightrec.cli import main

class Kill(Callback):
    def on_train_epoch_start(self, trainer, model):
        if trainer.current_epoch == 2 and os.environ.get("KILL"):
            os._exit(9)

sys.exit(main([*sys.argv[1:], "--trainer.callbacks+=__main__.Kill"]))
"""


def output(command):
    with contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO())) as printed:
        assert main(shlex.split(command)) == 0
    printed.seek(0)
    return printed.read()


def write_tables():
    """Three tastes, with repeats, a fashion that moves, and users and items that come late."""
    chance, rows = random.Random(0), []
    for user in range(220):
        had = []
        for month in sorted(chance.randint(10 if user > 209 else 1, 12) for _ in range(chance.randint(8, 18))):
            own = user % 3 * 12 + chance.randrange(12 if month > 8 else 11)
            item = chance.choice([own, own, 36 + month // 2, *[old for old in had if old % 3 == 0][-2:]])
            if item % 3 and item in had:  # only some items are had again, which a reranker can learn
                continue
            had.append(item)
            rows.append(f"u{user},i{item},2024-{month:02}-{chance.randint(1, 28):02}\n")
    genres = ["jazz", "folk", "metal", "pop"]
    files = {
        "log.csv": ["user,item,date\n", *rows],
        "items.csv": ["item,genre\n", *(f"i{item},{genres[item // 12 % 4]}\n" for item in range(50))],
        "today.csv": ["item,genre\n", "i1,jazz\n", "fresh,folk\n"],
        "users.csv": ["user,town\n", *(f"u{user},{'ABC'[user % 3]}\n" for user in range(220))],
        "joined.csv": ["user,town\n", "joined,B\n"],
        "history.csv": ["user,item\nnew,i1\nnew,i2\nu4,i30\nu215,i14\nlost,gone\n"],
        "space.yaml": ["model.lr: {low: 0.01, high: 0.1}\n"],
        "nested.yaml": [NESTED],
    }
    for name, lines in files.items():
        Path(name).write_text("".join(lines))


def record_resumed(name, flags=""):
    shutil.copytree(name, "resumed")
    output(f"fit --resume resumed --trainer.max_epochs 3 {flags}")
    shutil.move("resumed/metrics.csv", f"{name}-expected/resumed-metrics.csv")
    Path(f"{name}-expected/resumed-lists.csv").write_text(output("recommend resumed -k 3"))
    shutil.rmtree("resumed")


def record_run(name, arguments):
    output(f"fit {arguments} --report false --out {name}")
    Path(f"{name}-expected").mkdir()
    for file, command in (LISTS | (FEATURE_LISTS if TABLES in arguments else {})).items():
        Path(f"{name}-expected", file).write_text(output(command.format(name)))
    record_resumed(name)


def record_unfinished_sharded_fit():
    Path("killed.py").write_text(KILLED)
    flags = "--trainer.max_epochs 3 --trainer.strategy sharded --trainer.devices 2 --report false --out sharded"
    loopback = {"GLOO_SOCKET_IFNAME": "lo", "MASTER_ADDR": "127.0.0.1", "KILL": "1"}
    subprocess.run([sys.executable, "killed.py", "fit", *f"{SMALL_MF} {flags}".split()], env=os.environ | loopback)
    Path("killed.py").unlink()
    config = Path("sharded/config.yaml")
    config.write_text(config.read_text().replace("  callbacks:\n  - class_path: __main__.Kill\n", ""))
    Path("sharded-expected").mkdir()
    record_resumed("sharded", "--trainer.strategy auto --trainer.devices 1")


def record_unfinished_search(name, arguments):
    """Two of its four trials have ended."""
    output(f"tune {arguments} --space space.yaml --trials 2 --out {name}")
    journal = Path(name, "study.log")
    journal.write_text(journal.read_text().replace('"trials":2,', '"trials":4,').replace('"trials":2}', '"trials":4}'))


if __name__ == "__main__":
    Path(sys.argv[1], "runs").mkdir(parents=True)
    with contextlib.chdir(Path(sys.argv[1], "runs")):
        write_tables()
        for run in RUNS.items():
            record_run(*run)
        record_unfinished_sharded_fit()
        record_unfinished_search("search", f"{LOG} --model.encoder.main.dim 4")
        for file in [*Path().rglob("*.yaml"), Path("search/study.log")]:  # so that the folder can move
            file.write_text(file.read_text().replace(f"{Path.cwd()}/", "").replace(str(Path.cwd()), "."))
