"""Logs that are read from SQLite and PostgreSQL, and lists that are written to them."""

import shlex
import sys
import traceback
import zipfile
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import make_url

import lightrec as library
from databases import PASSWORD
from lightrec import InteractionData, LightrecError
from lightrec.data.io import database as reader
from lightrec.serving import write
from lightrec.support.urls import with_password_escaped, without_password

QUERY = "SELECT * FROM sales"


@pytest.fixture(autouse=True)
def no_stored_password(monkeypatch):
    monkeypatch.delenv("PGPASSWORD", raising=False)
    monkeypatch.setenv("PGPASSFILE", "no-such-file")


def with_sales(database, log):
    database.run("CREATE TABLE sales (customer text, item text, time bigint)")
    database.run("INSERT INTO sales VALUES (?, ?, ?)", *pl.read_csv(log).rows())
    return database


def fit_of(url, query=QUERY):
    return f"--config popular {shlex.quote(url)} --data.query {shlex.quote(query)}"


def lists(*users):
    return pl.DataFrame({"user": users, "item": "007", "rank": 1, "score": 0.5})


def contents(folder):
    """All the bytes of a folder's files, with its checkpoints unpacked."""
    files = [file for file in Path(folder).rglob("*") if file.is_file()]
    archives = [zipfile.ZipFile(file) for file in files if zipfile.is_zipfile(file)]
    return b"".join([*map(Path.read_bytes, files), *(of.read(name) for of in archives for name in of.namelist())])


def test_a_database_gives_the_lists_that_its_file_does_and_takes_them(lightrec, log, database):
    query = f"{QUERY} WHERE item LIKE 'i%' AND customer <> 'a: b, :c?';"
    lightrec.fit(f"{fit_of(with_sales(database, log).url, query)} --config itemknn")
    lightrec.fit("--config itemknn log.csv", out="of-file")
    for command, table in {"recommend {} -k 3": "lists", "similar {} --item i1 i2": "alike"}.items():
        expected = lightrec(command.format("of-file")).rows
        lightrec(f"{command.format('run')} --output '{database.url}' --table {table}")
        written = database.run(f"SELECT * FROM {table}")
        assert [row[:3] for row in written] == [(*list(row.values())[:2], int(row["rank"])) for row in expected]
        assert [row[3] for row in written] == pytest.approx([float(row["score"]) for row in expected])
    assert Path("run").stat().st_mode & 0o777 == 0o700


def test_ids_keep_their_spelling_in_both_directions(database):
    users = ["007", "7", "1e3", "NA", "o'neil; --", "=1+1", "Zoë %s :x"]
    database.run("CREATE TABLE sales (customer text, item bigint)")
    database.run("INSERT INTO sales VALUES (?, ?)", *((user, 2**53 + place) for place, user in enumerate(users)))
    dataset = InteractionData(database.url, query=QUERY, split="none").dataset
    assert set(dataset.users) == set(users) and list(dataset.items) == [str(2**53 + place) for place in range(7)]
    write(lists(*users), database.url, table="lists")
    assert database.run('SELECT "user", item FROM lists') == [(user, "007") for user in users]


@pytest.mark.parametrize("rows_per_fetch", [1, 100])
def test_an_sqlite_column_may_mix_types(sqlite, monkeypatch, rows_per_fetch):
    monkeypatch.setattr(reader, "_ROWS_PER_FETCH", rows_per_fetch)
    sqlite.run("CREATE TABLE sales (item)")
    sqlite.run("INSERT INTO sales VALUES (?)", [None], [2**53 + 1], [0.5], ["007"])
    assert reader.Select(sqlite.url, QUERY).rows()["item"].to_list() == [None, str(2**53 + 1), "0.5", "007"]


def test_postgres_types_are_read_in_any_time_zone(postgres):
    postgres.run(f"ALTER DATABASE {postgres.name} SET timezone = 'Asia/Kolkata'")
    user, item = "123e4567-e89b-12d3-a456-426614174000", "12345678901234567890123"
    query = (
        f"SELECT '{user}'::uuid AS user_id, {item}::numeric AS sku, 2.50 AS price, ARRAY[1] AS x, '{{}}'::json AS x, "
        "at AS created_at FROM unnest('{2024-03-01 12:00+00, 2024-03-01 12:00:00.5+00}'::timestamptz[]) AS at"
    )
    dataset = InteractionData(postgres.url, query=query, split="none", weight_column="price").dataset
    noon, events = int(datetime(2024, 3, 1, 12, tzinfo=UTC).timestamp()) * 10**6, dataset.events.histories
    assert (list(dataset.users), list(dataset.items)) == ([user], [item])
    assert (events.times.tolist(), events.weights.tolist()) == ([noon, noon + 500_000], [2.5, 2.5])


def test_a_query_cannot_change_the_database(log, database):
    with_sales(database, log)
    queries = ["DELETE FROM sales RETURNING *", "DROP TABLE sales", f"{QUERY}; COMMIT; DELETE FROM sales; COMMIT"]
    if "sqlite" in database.url:
        queries += ["VACUUM INTO 'copy.db'", "ATTACH 'file:copy.db?mode=rwc' AS copy"]
    else:
        database.run("CREATE SEQUENCE numbers")  # which no rollback would set back
        queries += ["WITH gone AS (DELETE FROM sales RETURNING *) SELECT * FROM gone", "SELECT nextval('numbers')"]
    for query in queries:
        with pytest.raises(LightrecError, match="must be one SELECT"):
            reader.Select(database.url, query).rows()
    assert database.run("SELECT count(*) FROM sales") == [(240,)] and not Path("copy.db").exists()


def test_a_reader_sees_the_old_lists_or_the_new_and_a_failure_keeps_the_old(database):
    write(lists("old"), database.url, table="lists")
    database.run('CREATE VIEW page AS SELECT "user" FROM lists')

    def frames(fails):
        yield lists("new")
        assert database.run("SELECT * FROM page") == [("old",)]
        yield lists("new" if fails else "newer")

    with pytest.raises(LightrecError, match="was not written, and is as it was"):
        write(frames(fails=True), database.url, table="lists")
    write(frames(fails=False), database.url, table="lists")
    assert sorted(database.run("SELECT * FROM page")) == [("new",), ("newer",)]


def test_of_two_writers_at_once_only_the_later_one_s_lists_stay(postgres):
    write(lists("old"), postgres.url, table="public.lists")

    def frames():
        yield lists("first")
        second = pool.submit(write, lists("second"), postgres.url, table="lists")
        while not (second.done() or postgres.run("SELECT 1 FROM pg_locks WHERE NOT granted")):
            pass

    with ThreadPoolExecutor() as pool:
        write(frames(), postgres.url, table="public.lists")
    assert postgres.run('SELECT "user" FROM lists') == [("second",)]


def test_a_table_s_name_is_only_a_name_and_other_tables_are_never_replaced(log, database):
    name = 'x"; DROP TABLE sales; -- %s :y'
    with_sales(database, log)
    for user in "ab":
        write(lists(user), database.url, table=name)
    assert len(database.run('SELECT * FROM "{}"'.format(name.replace('"', '""')))) == 1
    database.run('CREATE TABLE numbers ("user" text, item bigint, rank int, score real)')
    for table, cause in {"sales": "has the columns customer, item, time", "numbers": "item as text"}.items():
        with pytest.raises(LightrecError, match=cause):
            write(lists("a"), database.url, table=table)
    assert database.run("SELECT count(*) FROM sales") == [(240,)]


def test_no_password_reaches_the_run_and_the_environment_gives_it_back(lightrec, log, postgres, monkeypatch):
    arguments = fit_of(with_sales(postgres, log).url, f"{QUERY} WHERE customer <> 'u17'")
    said = lightrec(f"fit {arguments} --out run")
    assert "s3cret" not in said.out + said.err and b"s3cret" not in contents("run")
    assert yaml.safe_load(Path("run/config.yaml").read_text())["data"]["path"] == postgres.url_of("shop")
    assert "u17" not in Path("run/report.html").read_text()
    postgres.run("INSERT INTO sales VALUES ('u1', 'i0', 1700000009)")
    lightrec("fit --resume run --report false")  # from the stored split
    for command in ("test run", "compare run run"):
        said = lightrec(f"{command} --data.test_path '{postgres.url}' --data.query '{QUERY}'")
        assert "Left out 240 of 241" in said.err.replace(" events", "") and "s3cret" not in said.out + said.err
    assert "PGPASSWORD" in lightrec.refusal("fit --config run/config.yaml")
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    assert lightrec.fit("--config run/config.yaml", out="again")["data"]["users"] == 29
    Path("space.yaml").write_text("model.lr: [0.1]")
    lightrec("tune --config run/config.yaml --space space.yaml --trials 1 --out search")
    assert "sets data.path" in lightrec.refusal("tune --resume search")
    Path("again/last.ckpt").unlink()
    assert "Give the URL again" in lightrec.refusal("fit --resume again")


def test_a_fault_gives_one_line_without_the_password(lightrec, log, postgres):
    url = with_sales(postgres, log).url
    postgres.run(f"CREATE ROLE guest_{postgres.name} LOGIN PASSWORD 's3cret'")
    guest = postgres.url_of(f"guest_{postgres.name}:s3cret")
    lightrec.fit("--config popular log.csv")
    Path("space.yaml").write_text("model.lr: [0.1]")
    Path("broken.yaml").write_text(f"data: {{path: {url[:30]}]")
    for command, cause in {
        f"fit {fit_of(postgres.url_of('shop:not-the-s3cret'))}": "password authentication failed",
        f"fit {fit_of(postgres.url_of('shop') + '&pasword=s3cret')}": "invalid connection option",
        f"fit {fit_of(url.replace('5432', '5433'))}": "No such file",
        f"fit {fit_of(url.replace('shop_', 'shoq_'))}": "does not exist",
        f"fit {fit_of(url.replace('postgresql', 'mysql'))}": "is no URL of a PostgreSQL or SQLite",
        f"fit {fit_of(url, 'SELECT * FROM sails')}": '"sails" does not exist',
        f"fit {fit_of(url, QUERY + ' WHERE false')}": "the query gives no rows",
        f"fit {fit_of(guest)}": "permission denied for table sales",
        f"fit '{url}'": "--data.query",
        f"fit log.csv --data.batch_size '{url}'": "expected",
        "fit 'host=db password=s3cret'": "host=db",
        "fit --config broken.yaml": "not valid YAML",
        f"tune {fit_of(url)} --space space.yaml": "put secrets in the environment",
        f"recommend run --output '{guest}' --table lists": "permission denied",
        f"recommend run --output '{url}'": "--table goes with",
        f"recommend run --catalog '{url}'": "A database gives a log alone",
        f"recommend run '{url}'": "unrecognized arguments",
        f"export run --output '{url}'": "cannot be a URL",
    }.items():
        outcome = lightrec.attempt(command)
        assert outcome.status and cause in outcome.err.splitlines()[-1], outcome.err
        assert "s3cret" not in outcome.err and "hunter" not in outcome.err
    for keys in ({"query": "SELECT nothing"}, {"query": QUERY, "batch_size": url}):
        with pytest.raises(LightrecError) as caught:
            library.fit(url, "popular", **keys)
        assert "s3cret" not in "".join(traceback.format_exception(caught.value))


@given(st.text("ab1@:/?#&= \"'é", min_size=1).filter(lambda text: not text[0].isdigit()))
def test_any_password_is_found_in_a_url(password):
    url = f"postgresql://anna:{password}@db:5432/shop?sslmode=require"
    assert without_password(url) == "postgresql://anna@db:5432/shop?sslmode=require"
    parsed = make_url(with_password_escaped(url))
    assert (parsed.password, parsed.host) == (password, "db")


def test_an_sqlite_file_is_found_from_any_folder_and_never_created_by_reading(lightrec, log, sqlite, monkeypatch):
    assert "does not exist" in lightrec.refusal(f"fit {fit_of('sqlite:///shop.db')}") and not sqlite.file.exists()
    with_sales(sqlite, log)
    assert "Give it as sqlite:///" in lightrec.refusal("fit shop.db")
    assert "needs a database's URL" in lightrec.refusal(f"fit {fit_of('log.csv')}")
    library.fit("sqlite:///shop.db", "popular", "run", query=QUERY, report=False, refit=False)
    assert yaml.safe_load(Path("run/config.yaml").read_text())["data"]["path"] == sqlite.url
    monkeypatch.setitem(sys.modules, "sqlalchemy", None)
    for command in (f"fit {fit_of(sqlite.url)}", f"recommend run --output {sqlite.url} --table lists"):
        assert lightrec.refusal(command).endswith("pip install 'lightrec[database]'")
