"""Past a limit, a refusal comes before the work."""

import gzip
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import polars as pl
import psutil
import pytest
import torch

from lightrec import InteractionData
from lightrec.support import limits


@pytest.fixture
def little_memory(monkeypatch):
    """80 MB, as a container would set it."""
    monkeypatch.setattr(limits, "_OWN_CGROUPS", Path("cgroup"))
    monkeypatch.setattr(limits, "_CGROUP_ROOT", Path())
    monkeypatch.setattr(psutil.Process, "memory_info", lambda _: type("Used", (), {"rss": 0, "vms": 0}))
    Path("cgroup").write_text("0::/\n")
    Path("memory.max").write_text("80000000\n")


@pytest.mark.parametrize(
    ("groups", "files"),
    [
        ("0::/job/step", {"job/memory.max": "7000", "job/step/memory.max": "max"}),
        ("5:cpu:/other\n4:memory:/job", {"memory/job/memory.limit_in_bytes": "7000", "memory/other/memory.max": "1"}),
        ("4:memory:/docker/abc", {"memory/memory.limit_in_bytes": "7000"}),
    ],
    ids=["nested v2", "v1", "v1 seen from inside"],
)
def test_a_limit_on_any_group_of_the_process_counts(little_memory, groups, files):
    for name, text in {"cgroup": groups, **files}.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text + "\n")
    assert limits.free_memory() == 7000


def test_torchs_cache_on_a_gpu_counts_as_free(monkeypatch):
    for name, amount in {"mem_get_info": (10**9, 0), "memory_reserved": 5 * 10**9, "memory_allocated": 10**9}.items():
        monkeypatch.setattr(torch.cuda, name, lambda _, amount=amount: amount)
    with pytest.raises(limits.TooLittleMemory, match=r"but 5\.0 GB is free"):
        limits.require_memory(6 * 10**9, "It", "", torch.device("cuda"))


def test_a_file_that_unpacks_beyond_memory(lightrec, little_memory):
    text = b"user,item\n" + b"a,x\n" * 4_000_000
    Path("log.csv").write_bytes(text)
    Path("log.csv.gz").write_bytes(gzip.compress(text, 1))
    with zipfile.ZipFile("log.xlsx", "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/worksheets/sheet1.xml", text)
    for path in Path().glob("log.*"):
        assert re.search(r"can be read with 0\.1 GB|rows of .* but 0\.1 GB is free", lightrec.refusal(f"fit {path}"))


def test_more_rows_than_memory_can_split(lightrec, little_memory):
    Path("log.csv").write_bytes(b"user,item\n" + b"a,x\n" * 1_999_999)
    pl.read_csv("log.csv", has_header=False, new_columns=["user", "item"]).write_parquet("log.parquet")
    for path in Path().glob("log.*"):
        assert re.search("the 2,000,000 rows of .* needs 0.6 GB", lightrec.refusal(f"fit --data.path {path}"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("#" * 2**20 + "\n", "larger than the 1 MB"),
        ("a: " + "[" * 5000, "nested more than 32 deep"),
        ("a: &a [*a]", "more than 100,000 values"),
        ("a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)), "more than 100,000"),
    ],
    ids=["size", "depth", "a loop", "doubling"],
)
def test_yaml(lightrec, text, message):
    Path("a.yaml").write_text(text)
    assert message in lightrec.refusal("fit --config a.yaml")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--model.k [20,10001]", "from 1 to 10,000"),
        ("--model.encoder.dim 1000000", "A table of 66 vectors of dim 1,000,000 needs 0.3 GB, but 0.1 GB is free"),
        ("--model.encoder.dim 200000", "Training 13,200,000 weights needs 0.2 GB"),
        ("--model.sampler DNS --model.sampler.pool.count 100000", "180 edges with 100,000 negatives each needs 0.6 GB"),
    ],
)
def test_a_model_or_pool_beyond_memory(lightrec, log, little_memory, flags, message):
    assert message in lightrec.refusal(f"fit --config mf --data.path log.csv {flags}")


def test_the_default_leaves_out_a_part_that_memory_cannot_hold(lightrec, log, little_memory):
    choice = lightrec.fit("--data.path log.csv --trainer.max_epochs 1")["choice"]
    assert list(choice) == ["LightGCN", "ChebyCF", "Popular", "Trending", "RecencyRidge", "SequentialRidge"]


def test_only_the_columns_in_use_of_a_parquet_file_count(little_memory):
    others = {f"other {number}": 0 for number in range(20)}
    pl.DataFrame({"user": range(100_000), "item": 1, **others}).write_parquet("log.parquet")
    assert len(InteractionData("log.parquet").dataset.users) == 100_000


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on the address space")
def test_under_a_real_cap_on_memory_and_time(log):
    script = """
import resource, psutil, lightrec.cli.fit
from lightrec.cli import main
cap = psutil.Process().memory_info().vms + 3 * 10**9
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for flags in ("--data.path log.csv.gz", "--data.path log.csv --model.encoder.dim 15000000"):
    assert main(f"fit --config mf {flags}".split()) == 1
"""
    Path("log.csv.gz").write_bytes(gzip.compress(b"user,item\n") + gzip.compress(b"a,x\n" * 10**7, 1) * 10)
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=300, check=True)
    assert re.search("rows of .*log.csv.gz needs", done.stderr) and "needs 4.0 GB" in done.stderr
