import csv
import gc
import io
import json
import shlex
from dataclasses import dataclass
from pathlib import Path

import pytest
import requests
import torch
from hypothesis import HealthCheck, settings

from databases import Sqlite, postgres_started
from lightrec.cli import main

# The same few examples in every run, and no clock. Each example may reuse the test's scratch folder.
settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_collection_finish():
    gc.freeze()  # or every full collection walks all that torch and the other libraries hold


@pytest.fixture(autouse=True)
def seeded_in_a_scratch_folder(tmp_path, tmp_path_factory, monkeypatch):
    torch.manual_seed(0)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LIGHTREC_CACHE", str(tmp_path_factory.getbasetemp() / "cache" / tmp_path.name))


@pytest.fixture(autouse=True)
def nothing_is_downloaded_from_outside(monkeypatch):
    request = requests.Session.request

    def on_loopback_only(session, method, url, **settings):
        assert url.startswith("http://127.0.0.1:"), f"A test asked for {url}. Is LIGHTREC_DATA complete?"
        return request(session, method, url, **settings)

    monkeypatch.setattr(requests.Session, "request", on_loopback_only)


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def rows(self):
        return list(csv.DictReader(io.StringIO(self.out)))


class CommandLine:
    """Runs `lightrec` in this process."""

    def __init__(self, capsys):
        self.capsys = capsys

    def attempt(self, command):
        self.capsys.readouterr()
        try:
            status = main(shlex.split(command))
        except SystemExit as exit:
            status = exit.code
        return Outcome(status, *self.capsys.readouterr())

    def __call__(self, command):
        outcome = self.attempt(command)
        assert outcome.status == 0, outcome.err
        return outcome

    def fit(self, arguments, out="run"):
        self(f"fit --report false --refit false {arguments} --out {out}")  # each takes as long as most of these fits
        return json.loads(Path(*shlex.split(out), "results.json").read_text())

    def refusal(self, command):
        """The error message of a command that must fail."""
        outcome = self.attempt(command)
        assert outcome.status == 1, outcome.err
        message = outcome.err.splitlines()[-1]
        assert message.startswith("Error: ") and len(message) < 900
        return message


@pytest.fixture
def lightrec(capsys):
    return CommandLine(capsys)


@pytest.fixture(scope="session")
def postgres_server():
    with postgres_started() as server:
        yield server


@pytest.fixture
def postgres(postgres_server):
    """An empty PostgreSQL database, with its `url`, password and all, and `run(sql, *values)`."""
    return postgres_server.new_database()


@pytest.fixture
def sqlite(tmp_path):
    """The same for SQLite."""
    return Sqlite(tmp_path / "shop.db")


@pytest.fixture(params=["sqlite", "postgres"])
def database(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def log(tmp_path):
    """A small log.csv: 30 users in three tastes, with 8 of 36 items each."""
    rows = [
        f"u{user},i{user % 3 * 12 + (user + 5 * place) % 12},{1_700_000_000 + place}"
        for user in range(30)
        for place in range(8)
    ]
    path = tmp_path / "log.csv"
    path.write_text("\n".join(["user,item,time", *rows]) + "\n")
    return path
