"""Past a limit, a refusal comes before the work."""

import gzip
import resource
import zipfile
from pathlib import Path

import polars as pl
import psutil
import pytest

from lightrec import limits


@pytest.fixture
def little_memory(monkeypatch):
    """80 MB, as a container would set it."""
    monkeypatch.setattr(limits, "_CONTAINER_LIMIT", Path("memory.max"))
    monkeypatch.setattr(psutil.Process, "memory_info", lambda _: type("Used", (), {"rss": 0, "vms": 0}))
    Path("memory.max").write_text("80000000\n")


def test_a_file_that_unpacks_beyond_memory(lightrec, little_memory):
    text = b"user,item\n" + b"a,x\n" * 3_000_000
    Path("log.csv").write_bytes(text)
    Path("log.csv.gz").write_bytes(gzip.compress(text, 1))
    pl.read_csv(text).write_parquet("log.parquet")
    with zipfile.ZipFile("log.xlsx", "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/worksheets/sheet1.xml", text)
    for path in Path().glob("log.*"):
        assert "more than the 0.01 GB that can be read with 0.1 GB" in lightrec.refusal(f"fit --data.path {path}")


def test_a_line_without_end(lightrec):
    Path("log.csv").write_text("user,item\na,x\n" + "b" * 10_000_001)
    assert "line 3: more than 10,000,000 characters" in lightrec.refusal("fit --data.path log.csv")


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
        ("--model.encoder.dim 1000000", "A table of 66 vectors of dim 1,000,000 needs 1.1 GB, but 0.1 GB is free"),
        ("--model.sampler DNS --model.sampler.pool.count 100000", "180 edges with 100,000 negatives each needs 0.6 GB"),
    ],
)
def test_a_model_or_pool_beyond_memory(lightrec, log, little_memory, flags, message):
    assert message in lightrec.refusal(f"fit --config mf --data.path log.csv {flags}")


def test_a_cap_on_the_address_space_counts(monkeypatch):
    cap = psutil.Process().memory_info().vms + 10**9
    monkeypatch.setattr(psutil.Process, "rlimit", lambda _, kind: (cap if kind == resource.RLIMIT_AS else None, -1))
    assert limits.free_memory() == pytest.approx(10**9, rel=0.1)
