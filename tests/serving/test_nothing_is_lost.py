import os
import shutil
import signal
import stat
from pathlib import Path

import polars as pl
import pytest

from lightrec import LightrecError, load
from lightrec.cli import main
from lightrec.serving.output import write
from lightrec.support.files import replacing


@pytest.fixture
def run(lightrec, log):
    lightrec.fit("--config mf --model.encoder.dim 512 --data.path log.csv --trainer.max_epochs 1")
    return Path("run")


def test_a_checkpoint_with_a_hole_is_refused(lightrec, run):
    with (run / "best.ckpt").open("r+b") as file:
        file.seek((run / "best.ckpt").stat().st_size // 6)
        file.write(bytes(2**16))
    assert "best.ckpt is damaged" in lightrec.refusal("recommend run")


def test_a_loaded_run_outlives_a_checkpoint_that_is_overwritten_in_place(lightrec, log):
    lightrec.fit("--config ease --data.path log.csv")
    loaded = load("run")
    before = loaded.recommend()
    Path("run/best.ckpt").write_bytes(b"")
    assert loaded.recommend().equals(before)


def test_no_output_replaces_an_input_or_the_run(lightrec, log, run):
    Path("link.csv").symlink_to(log)
    Path("titles").mkdir()
    shutil.copy(log, "titles")
    for flags in ("log.csv", "link.csv", "run/metrics.csv", "titles/log.csv --item-names titles"):
        assert "is an input too" in lightrec.refusal(f"recommend run --output {flags}")
    for flags in ("titles/new.csv --history titles", "titles/new.csv --history titles/*.csv"):  # or would be, next time
        assert "is an input too" in lightrec.refusal(f"recommend run --output {flags}")
    assert log.read_text() == Path("titles/log.csv").read_text()


def test_writing_keeps_a_link_and_a_mode(lightrec, run):
    (target := Path("target.csv")).touch(mode=0o600)
    Path("lists.csv").symlink_to(target)
    lightrec("recommend run --output lists.csv")
    assert Path("lists.csv").is_symlink() and stat.S_IMODE(target.stat().st_mode) == 0o600 and target.read_text()


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_written_to_and_never_replaced():
    os.mkfifo(pipe := Path("lists.csv"))
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write([pl.DataFrame({"user": ["a"]})], pipe)
        assert reader.read() == b"user\na\n"
    with pytest.raises(LightrecError, match="is a pipe"), replacing(pipe):
        pass
    assert pipe.is_fifo()


def test_two_writers_leave_one_whole_file():
    with replacing(Path("out")) as first, first.open("w") as file:
        file.write("all of ")
        with replacing(Path("out")) as second:
            second.write_text("the other")
        file.write("the first")
    assert [path.read_text() for path in Path().iterdir()] == ["all of the first"]


@pytest.mark.parametrize(
    ("name", "command"),
    [("results.json", "report run"), ("config.yaml", "report run"), ("config.yaml", "fit --resume run")],
)
def test_a_file_that_is_cut_short_is_named(lightrec, run, name, command):
    (run / name).write_text("".join((run / name).read_text().splitlines(keepends=True)[:12]))
    assert f"{name} is damaged or cut short" in lightrec.refusal(command)


def test_a_signal_within_an_import_is_no_crash(monkeypatch):
    def interrupted(name):
        try:
            signal.raise_signal(signal.SIGTERM)
        except BaseException:
            raise ImportError("half loaded") from None

    monkeypatch.setattr("importlib.import_module", interrupted)
    assert main(["fit"]) == 143


def test_a_cell_too_long_for_a_workbook_and_an_export_that_cannot_be_written_are_refused(lightrec, log, monkeypatch):
    def full_disk(*_, **__):
        raise pl.exceptions.ComputeError("No space left on device")

    lightrec.fit("--config ease --data.path log.csv")
    Path("titles.csv").write_text("item,title\n" + "".join(f"i{item},{'x' * 40_000}\n" for item in range(36)))
    assert "40,000 characters" in lightrec.refusal("recommend run --item-names titles.csv --output lists.xlsx")
    assert "cannot be written" in lightrec.refusal("export run --output log.csv/lists")
    monkeypatch.setattr(pl.DataFrame, "write_parquet", full_disk)
    assert "No space left" in lightrec.refusal("export run --output lists")
    assert not list(Path().glob("*lists*"))
