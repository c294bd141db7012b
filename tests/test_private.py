"""What a run gives away, and what it may make its reader do."""

import os
import sys
from pathlib import Path

import polars as pl
import pytest
import yaml
from lightning.pytorch import Callback

import lightrec as library
from lightrec.storage.permissions import as_private_as

QUICK = "--config popular --data.path log.csv"
has_modes = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")


@pytest.fixture(autouse=True)
def usual_umask():
    earlier = os.umask(0o022)
    yield
    assert os.umask(earlier) == 0o022


def modes(folder):
    return {path.stat().st_mode & 0o777 for path in (Path(folder), *Path(folder).rglob("*"))}


def test_the_report_shows_users_only_when_asked(lightrec, log):
    log.write_text(
        log.read_text().replace("\nu", "\nperson-").replace(",i", ",thing-").replace("user,thing-tem", "user_id,item")
    )
    lightrec.fit(f"""{QUICK} --report true --data.where "user_id != 'person-7'" """)
    page = Path("run/report.html")
    assert "person-" not in page.read_text()
    lightrec("report run --show-users")
    assert page.read_text().count("User person-") == 4


@has_modes
@pytest.mark.parametrize(
    ("mode", "expected"), [(0o600, {0o700, 0o600}), (0o640, {0o750, 0o640}), (0o644, {0o755, 0o644})]
)
def test_a_run_and_its_export_are_as_readable_as_the_log(lightrec, log, mode, expected):
    log.chmod(mode)
    lightrec.fit(f"{QUICK} --refit true")
    library.load("run").export("exported")
    assert modes("run") == modes("exported") == expected


@has_modes
def test_a_frame_or_a_log_in_a_closed_folder_is_its_owners_alone(log):
    Path("closed").mkdir(0o700)
    for name, source in {"frame": pl.DataFrame(), "file": {"view": log.rename("closed/log.csv")}}.items():
        Path(name).mkdir()
        with as_private_as([source, None], Path(name)):
            Path(name, "contents").touch()
        assert modes(name) == {0o700, 0o600}


def test_an_unfinished_run_is_refused_but_its_checkpoint_loads(lightrec, log):
    lightrec.fit(f"{QUICK} --refit true")
    lists = lightrec("recommend run").out
    for lost in ("refit.ckpt", "results.json"):
        Path("run", lost).unlink()
        for command in (
            "recommend run",
            "test run",
            "test run --data.test_path log.csv",
            "compare run run",
            "report run",
        ):
            assert (
                f"has no {lost}, so it is not whole yet. To finish it: lightrec fit --resume run"
                in lightrec.refusal(command)
            )
        assert lightrec("recommend run/best.ckpt").rows
    lightrec("fit --resume run")
    assert lightrec("recommend run").out == lists


class Theirs(Callback):
    def __init__(self):
        Path("built").touch()


def test_a_resume_builds_no_logger_or_callback_on_the_runs_word(lightrec, log):
    lightrec.fit(QUICK)
    file, theirs = Path("run/config.yaml"), [{"class_path": f"{__name__}.Theirs"}]
    config = yaml.safe_load(file.read_text())
    Path("run/more.yaml").write_text(yaml.dump({"callbacks": theirs}))
    for change in ({"trainer.callbacks+": theirs}, {"trainer": "run/more.yaml"}, {"trainer": {"callbacks": theirs}}):
        file.write_text(yaml.dump(config | change))
        assert "add --config run/config.yaml" in lightrec.refusal("fit --resume run")
    logger = {"class_path": "lightning.pytorch.loggers.CSVLogger", "init_args": {"save_dir": "built"}}
    file.write_text(stored := yaml.dump(config | {"trainer": {"callbacks": theirs, "logger": logger}}))
    assert "without the run's trainer.logger" in lightrec("fit --resume run --trainer.callbacks null").err
    assert not Path("built").exists()
    file.write_text(stored)
    lightrec("fit --resume run --config run/config.yaml --trainer.logger false")
    assert Path("built").exists()


def test_a_trial_on_other_validation_edges_fails(lightrec, log):
    Path("space.yaml").write_text("data.validation_share: [0.3]")
    assert "change the validation edges" in lightrec.refusal(f"tune {QUICK} --space space.yaml --trials 1")


def test_a_search_stores_no_secret_and_resumes_its_callbacks_only_if_they_are_given_again(lightrec, log):
    Path("space.yaml").write_text("model.lr: [0.1]")
    arguments = f"{QUICK} --trainer.callbacks+={__name__}.Theirs"
    assert "secrets" in lightrec.refusal(f"tune {QUICK} --trainer.logger.api_key hunter2 --space space.yaml")
    lightrec(f"tune {arguments} --space space.yaml --trials 1 --out search")
    Path("built").unlink()
    assert "sets trainer.callbacks" in lightrec.refusal("tune --resume search") and not Path("built").exists()
    lightrec(f"tune {arguments} --resume search --trials 2")
