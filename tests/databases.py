"""Databases for tests. PostgreSQL is a real server of the tests' own, which listens on a Unix socket alone."""

import os
import shutil
import signal
import sqlite3
import subprocess
import tempfile
import time
import uuid
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

PASSWORD = "hunter@2/s3cret"  # unescaped in the URL, as people paste it


class Database:
    def run(self, sql, *rows):
        """Run a statement, once for each of any rows of values for its `?`, and return what it selects."""
        with closing(self.connect()) as connection:
            if rows:
                connection.cursor().executemany(sql.replace("?", self.mark), rows)
            cursor = None if rows else connection.execute(sql)
            selected = cursor.fetchall() if cursor and cursor.description else None
            connection.commit()
            return selected


@dataclass
class Sqlite(Database):
    file: Path
    mark = "?"

    @property
    def url(self):
        return f"sqlite:///{self.file}"

    def connect(self):
        return sqlite3.connect(self.file)


@dataclass
class Postgres(Database):
    sockets: str
    name: str = "postgres"
    mark = "%s"

    @property
    def url(self):
        return self.url_of(f"shop:{PASSWORD}")

    def url_of(self, login):
        return f"postgresql://{login}@/{self.name}?host={self.sockets}&port=5432"

    def connect(self):
        import psycopg  # slow to import, and few tests need it

        login = {"user": "shop", "password": PASSWORD}
        return psycopg.connect(host=self.sockets, port=5432, dbname=self.name, autocommit=True, **login)

    def new_database(self):
        self.run(f"CREATE DATABASE {(name := f'shop_{uuid.uuid4().hex[:8]}')}")
        return Postgres(self.sockets, name)


@contextmanager
def postgres_started():
    """Start a server in a new folder, or skip the test if PostgreSQL is not installed."""
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if not initdb or os.name != "posix":
        pytest.skip("needs PostgreSQL's initdb and postgres: apt install postgresql")
    with tempfile.TemporaryDirectory(prefix="pg") as folder:  # a socket's path must be short
        owner = {"user": "nobody"} if os.geteuid() == 0 else {}  # PostgreSQL refuses to run as root
        if owner:
            shutil.chown(folder, **owner)
        quiet = {"cwd": folder, "stdout": subprocess.DEVNULL, **owner}
        Path(folder, "password").write_text(PASSWORD)
        Path(folder, "password").chmod(0o644)
        settings = [
            "--username=shop",
            "--pwfile=password",
            "--auth=scram-sha-256",
            "--no-sync",
            "--no-locale",
            "-EUTF8",
        ]
        subprocess.run([initdb, "data", *settings], check=True, **quiet)
        settings = ["-Ddata", "-F", "-k", folder, "-p5432", "--listen_addresses=", "--log_min_messages=panic"]
        with subprocess.Popen([Path(initdb).resolve().with_name("postgres"), *settings], **quiet) as server:
            try:
                yield _once_ready(Postgres(folder), server)
            finally:
                server.send_signal(signal.SIGQUIT)


def _once_ready(database, server):
    import psycopg

    while server.poll() is None:
        try:
            database.run("SELECT 1")
            return database
        except psycopg.OperationalError:
            time.sleep(0.05)
    raise RuntimeError("PostgreSQL did not start.")
