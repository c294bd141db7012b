"""`lightrec serve`, as a real process on loopback, through the manual's page for a shop."""

import asyncio
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx
import polars as pl
import pytest
import requests
from fastapi.testclient import TestClient

from helpers import ROOT, needs_data, on_linux, write_item_table
from lightrec import load
from lightrec.serving.http import app, guard
from lightrec.serving.http.app import CATALOG, RUN, app_from_environment, create_app
from lightrec.serving.http.reloading import Watcher
from lightrec.serving.predictor import Predictor


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


@contextmanager
def serving(arguments):
    command = [sys.executable, "-m", "lightrec", "serve", *arguments.split(), "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            port = next(int(found[1]) for line in process.stderr if (found := re.search(r"127\.0\.0\.1:(\d+)", line)))
            wait_for(lambda: is_listening(port))
            yield process, port
        finally:
            process.terminate()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def watcher(lightrec, log):
    write_item_table("log")
    pl.DataFrame({"user": [f"u{user}" for user in range(30)], "taste": list("abc") * 10}).write_csv("users.csv")
    lightrec.fit("--config ease --data.path log.csv --data.users_path users.csv --refit true")
    return Watcher(Path("run"), Path("items.csv"))


@pytest.fixture
def client(watcher):
    """In this process, with no socket."""
    return TestClient(create_app(watcher, None))


def test_requests_that_arrive_together_share_a_ranking_and_get_their_own_answers(watcher, client, monkeypatch):
    asked = [{"user": user, "k": k} for k in (3, 4) for user in ("u1", "u2", "u1", "nobody")]
    asked += [{"user": user, "filter": {"colour": ["red"]}} for user in ("u1", "u2")]
    asked += [{"history": ["i0", "i1"]}, {"history": [{"item": "i12"}]}, {"user": "u3", "history": ["i30"]}]
    asked += [{"basket": ["i0"]}, {"basket": ["i24", "i25"], "user": "u2"}, {"history": ["unheard of"]}]
    asked = asked[-6:] + asked[:-6]
    alone, sizes, recommend = [client.post("recommend", json=body) for body in asked], [], Predictor.recommend
    monkeypatch.setattr(Predictor, "recommend", lambda *of: sizes.append(len(of[1].users)) or recommend(*of))

    async def at_once():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(client.app), base_url="http://127.0.0.1") as sender:
            return await asyncio.gather(*(sender.post("recommend", json=body) for body in asked))

    assert [answer.json() for answer in asyncio.run(at_once())] == [answer.json() for answer in alone]
    assert sorted(sizes) == [1, 1, 1, 1, 1, 2, 2, 3, 3, 3] and alone[-1].status_code == 422


def test_http_gives_the_lists_of_python(client):
    run, rules = load("run"), {"max_per": {"genre": 2}, "k": 4}
    today = pl.DataFrame({"user": "u1", "item": ["i30"], "time": [1_800_000_000]})
    for route, body, expected in [
        ("recommend", {"user": "u1", "exclude": ["i12"]}, run.recommend("u1", exclude_items="i12")),
        ("recommend", {"history": ["i0"], "explain": True}, run.recommend(basket="i0", explain=True)),
        ("recommend", {"user": "u1", "history": [{"item": "i30", "time": 1.8e9}]}, run.recommend(history=today)),
        ("recommend", {}, run.recommend(basket=[])),
        (
            "recommend",
            {"user": "u1", "filter": {"genre": ["a", "c"]}, **rules},
            run.recommend("u1", catalog="items.csv", where="genre <> 'b'", **rules),
        ),
        (
            "recommend",
            {"attributes": {"taste": "c"}},
            run.recommend("new", user_table=pl.DataFrame({"user": ["new"], "taste": "c"})),
        ),
        (
            "similar",
            {"item": "i0", **rules},
            run.similar("i0", catalog="items.csv", **rules).drop("item").rename({"similar": "item"}),
        ),
    ]:
        answer = client.post(f"/{route}", json=body).json()
        assert answer["items"] == expected.drop("user", "rank", strict=False).to_dicts() != [], body
    assert "such as 'nobody'" in client.post("/recommend", json={"user": "nobody"}).json()["note"]
    assert 'lightrec_requests_total{route="/similar",status="200"} 1.0' in client.get("/metrics").text
    for route, body, note in [
        ("similar", {"item": "zz"}, "such as 'zz'"),
        ("recommend", {"only": ["items.csv"]}, "such as 'items.csv'"),
        ("recommend", {"only": []}, "(only)"),
    ]:
        answer = client.post(f"/{route}", json=body)
        assert (answer.status_code, answer.json()["items"]) == (200, []) and note in answer.json()["note"]
    assert "//" not in re.sub(r"<!--.*?-->", "", client.get("/docs").text, flags=re.S)


def test_a_bad_request_names_its_field(client):
    for body, status, field in [
        ('{"k": 1001}', 422, "k: "),
        ('{"usr": 1}', 422, "usr: "),
        ('{"user": NaN}', 422, "user: Input should be a valid string, or a valid integer."),
        ('{"user": "\\ud800"}', 422, "user"),
        (json.dumps({"history": [1] * 1001}), 422, "history: "),
        ('{"history": [{"item": "i1", "time": "soon"}]}', 422, "history.0.time: "),
        ('{"history": [{}]}', 422, "history.0.item: "),
        ('{"as_of": 1e300}', 422, "as_of: "),
        ('{"filter": {"^.*$": [1]}}', 422, "filter: "),
        ('{"attributes": {"age": 3}}', 422, "attributes: "),
        ("{", 422, "body: not valid JSON"),
        (" " * 2**20 + "{}", 413, "body: "),
    ]:
        answer = client.post("/recommend", content=body)
        assert (answer.status_code, answer.json()["detail"].startswith(field)) == (status, True), (
            body[:50],
            answer.text,
        )


def test_a_body_full_of_faults_is_refused_at_its_first_few(client, monkeypatch):
    counts, detail = [], app.detail_of
    monkeypatch.setattr(app, "detail_of", lambda error: counts.append(len(error.errors())) or detail(error))
    keys = dict.fromkeys(map(str, range(50_000)))
    for body in (
        *({"filter": of} for of in ({"genre": [None] * 9000}, {"genre": [None] * 150_000}, keys, {"genre": keys})),
        *({name: [None] * 900} for name in ("exclude", "history", "basket")),
        *(keys, {"history": [keys]}, {"attributes": keys}, {"max_per": keys}),
    ):
        assert client.post("recommend", json=body).status_code == 422
    assert max(counts) < 10


def test_beyond_its_limits_the_server_asks_for_a_retry_and_stays_healthy(client, monkeypatch):
    async def statuses(body, count):
        async with httpx.AsyncClient(transport=httpx.ASGITransport(client.app), base_url="http://127.0.0.1") as sender:
            answers = await asyncio.gather(
                *(sender.post("recommend", json=body) for _ in range(count)), sender.head("health")
            )
        assert all(answer.headers["Retry-After"] == "1" for answer in answers if answer.status_code == 503)
        return [answer.status_code for answer in answers]

    assert asyncio.run(statuses({"user": "u1", "explain": True}, 12)) == [200] * 8 + [503] * 4 + [200]
    monkeypatch.setattr(guard, "_MOST_IN_FLIGHT", 3)
    assert asyncio.run(statuses({"user": "u1"}, 5)) == [200] * 3 + [503] * 2 + [200]


def test_a_filter_that_leaves_nothing_says_so(client):
    answer = client.post("recommend", json={"user": "u1", "filter": {"genre": ["none such"]}}).json()
    assert answer["items"] == [] and "No item meets the filter" in answer["note"]


@on_linux
def test_a_platforms_workers_are_all_counted_and_a_stalled_upload_does_not_hold_them(watcher, monkeypatch):
    monkeypatch.setenv("WEB_CONCURRENCY", "2")
    with serving("run") as (process, port), socket.create_connection(("127.0.0.1", port)) as stalled:
        url = f"http://127.0.0.1:{port}"
        stalled.sendall(b"POST /recommend HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\n{")
        with ThreadPoolExecutor(8) as pool:
            assert all(pool.map(lambda _: requests.post(f"{url}/recommend", json={"user": "u1"}).ok, range(200)))
        counted = 'lightrec_requests_total{route="/recommend",status="200"} 200.0'
        assert all(counted in requests.get(f"{url}/metrics").text for _ in range(10))
        process.terminate()
        assert process.wait(60) == 143


def test_a_token_guards_all_but_health(watcher):
    client = TestClient(create_app(watcher, "sesame"))
    headers = [{}, {"Authorization": "Bearer wrong"}, {"Authorization": "Bearer sesame"}]
    assert [client.post("/recommend", json={}, headers=of).status_code for of in headers] == [401, 401, 200]
    assert [client.get(route).status_code for route in ("/metrics", "/health%0A", "/other")] == [401] * 3
    assert client.post("/recommend%0A", json={}).status_code == 401
    needed = re.findall(r"""["'](/[\w./-]+\.(?:js|css|json))["']""", client.get("/docs").text)
    assert [client.get(route).status_code for route in ("/health", *needed)] == [200] * 4


@pytest.mark.parametrize(
    ("flags", "token", "cause"),
    [("", "", "or add --no-token"), ("--no-token", "", "does not exist"), ("", "sesame", "does not exist")],
)
def test_serving_beyond_loopback_needs_a_token(lightrec, monkeypatch, flags, token, cause):
    monkeypatch.setattr(os, "environ", dict(os.environ, LIGHTREC_TOKEN=token))
    monkeypatch.delattr(socket, "create_server")  # nothing is bound, since the missing run is refused first
    assert cause in lightrec.refusal(f"serve missing --host 0.0.0.0 {flags}")


def test_damaged_or_half_copied_files_leave_the_old_model_serving(lightrec, watcher, client):
    def health():
        watcher.look()
        watcher.look()
        return client.get("/health").json()

    before, table = client.post("/recommend", json={"user": "u1"}).json(), Path("items.csv").read_text()
    lightrec.fit("--config itemknn --data.path log.csv --refit true", out="next")
    for damage, cause in [
        (lambda: Path("items.csv").write_text(table[:-30] + "i"), "half copied"),
        (lambda: Path("run/refit.ckpt").write_bytes(Path("next/refit.ckpt").read_bytes()[:999]), "is damaged"),
        (Path("run/refit.ckpt").unlink, "not whole yet"),
    ]:
        damage()
        assert cause in health()["problem"] and client.post("/recommend", json={"user": "u1"}).json() == before

    def on_sale():
        return [row["item"] for row in client.post("/recommend", json={"filter": {"genre": ["sale"]}}).json()["items"]]

    genre = pl.when(pl.nth(0) == "i5").then(pl.lit("sale")).otherwise("genre")
    pl.read_csv(table.encode()).with_columns(genre=genre).write_csv("items.csv")
    assert health()["status"] == "stale" and health()["model"] == before["model"] and on_sale() == ["i5"]
    Path("items.csv").unlink()
    shutil.copytree("next", "run", dirs_exist_ok=True)
    assert "items.csv" in health()["problem"] and health()["model"] != before["model"] and on_sale() == ["i5"]
    Path("items.csv").write_text(table)
    assert health()["status"] == "ok" and on_sale() == []


def test_several_workers_speak_and_end_as_one_does(lightrec, watcher, monkeypatch, capsys):
    def supervise(*_, **__):
        """As uvicorn does."""
        signal.signal(signal.SIGTERM, lambda *_: None)
        signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr("uvicorn.run", supervise)
    monkeypatch.setattr(os, "environ", dict(os.environ))
    assert lightrec.attempt("serve run --catalog items.csv --port 0 --workers 2").status == 143
    assert not Path(os.environ.pop("PROMETHEUS_MULTIPROC_DIR")).exists()
    assert os.environ[RUN] == "run" and os.environ[CATALOG] == "items.csv"
    with app_from_environment().state.messages:
        Path("items.csv").write_text(Path("items.csv").read_text() + "novel\n")
        watcher.look()
        watcher.look()
    assert re.fullmatch(r"Warning: The catalogue's .*\nNow serving .*\n", capsys.readouterr().err)


@on_linux
@needs_data
@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_shops_pages(lightrec, sqlite):
    days = sorted(Path(os.environ["LIGHTREC_DATA"], "online-retail").iterdir())[-120:]
    sales = [pl.read_csv(day, infer_schema=False).filter(pl.col("StockCode").str.starts_with("207")) for day in days]
    sqlite.run(f"CREATE TABLE sales ({', '.join(sales[0].columns)})")
    insert = f"INSERT INTO sales VALUES ({', '.join('?' * sales[0].width)})"
    sqlite.run(insert, *pl.concat(sales[:-1]).rows())
    catalog = pl.concat(sales).drop_nulls("Description").unique("StockCode").select("StockCode", title="Description")
    digit = pl.col("StockCode").str.slice(4, 1).cast(int)
    catalog = catalog.with_columns(product=pl.col("title").str.extract(r"(\w+)"), margin=digit, in_stock=digit % 2)
    catalog.write_csv("catalog.csv")
    page = (ROOT / "docs/shop.md").read_text()
    quick = "report: false\ntrainer: {max_epochs: 1}\n"
    Path("shop.yaml").write_text(re.search(r"```yaml\n(.*?)```", page, re.S)[1] + quick)
    lines = "".join(re.findall(r"```sh\n(.*?)```", page, re.S)).splitlines()
    fit, link, serve, *pages, campaign, hourly, check, nightly, health = lines

    def run(line, port=None):
        for command in line.replace("8000", str(port)).split(" && "):
            is_ours = command.startswith("lightrec ")
            out = lightrec(command[9:]).out if is_ours else subprocess.check_output(command, shell=True, text=True)
        return out

    def rows(answer):
        return catalog.filter(pl.col("StockCode").is_in([row["item"] for row in json.loads(answer)["items"]]))

    run(fit)
    run(link)
    with serving(serve.removeprefix("lightrec serve").removesuffix("--port 8000 &")) as (process, port):
        again, new, _, alike, together, cart, search = (run(line, port) for line in pages)
        had = {item for (item,) in sqlite.run("SELECT StockCode FROM sales WHERE CustomerID LIKE '14911%'")}
        assert rows(again)["in_stock"].to_list() == [1] * 5 and set(rows(again)["StockCode"]) <= had
        assert rows(new)["product"].n_unique() == 5 and not set(rows(new)["StockCode"]) & had
        assert all(len(rows(of)) == 5 and "LUNCH" not in rows(of)["product"] for of in (alike, together))
        assert len(rows(cart)) == 5 and not {"20725", "20719"} & set(rows(cart)["StockCode"]) and len(rows(search)) == 3
        assert sqlite.run('SELECT count(*) FROM home_page WHERE "user" = 14911') == [(10,)]
        run(campaign)
        assert pl.read_csv("campaign.csv")["user"].n_unique() == 100

        def model():
            return json.loads(run(health, port))["model"]

        def ask_until_swapped():
            models = []
            while not is_swapped.wait(0.02):
                answer = requests.post(f"http://127.0.0.1:{port}/recommend", json={"history": ["20725"]})
                models.append(answer.json()["model"])
            return models

        sqlite.run(insert, *sales[-1].rows())
        first, is_swapped = model(), threading.Event()
        with ThreadPoolExecutor() as pool:
            askers = [pool.submit(ask_until_swapped) for _ in range(2)]
            try:
                run(hourly)
                wait_for(lambda: model() != first)
            finally:
                is_swapped.set()
        assert all(asker.result()[0] == first for asker in askers)
        updated = model()
        assert "never seen" in run(check)
        run(nightly)
        wait_for(lambda: model() != updated)

        with socket.create_connection(("127.0.0.1", port)) as slow:
            slow.sendall(b"POST /recommend HTTP/1.1\r\nHost: shop\r\nContent-Length: 2\r\n\r\n{")
            run(health, port)  # by now the server has begun that request
            process.terminate()
            wait_for(lambda: not is_listening(port))
            slow.sendall(b"}")
            assert slow.recv(100).startswith(b"HTTP/1.1 200")
        assert process.wait(60) == 143 and "Traceback" not in process.stderr.read()
