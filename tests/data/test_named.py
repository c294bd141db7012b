import dataclasses
import gzip
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from helpers import needs_data
from lightrec import InteractionData
from lightrec.data.named import sets as named
from lightrec.data.named.download import PublicFolder

LISTS = {"train": b"0 1 2\n1 0 2\n2 1\n", "test": b"0 0\n1\n2 2\n"}
TABS = {"train": b"0\t1\t9\n0\t2\t9\n1\t0\t9\n1\t2\t9\n2\t1\t9\n", "test": b"0\t0\t9\n2\t2\t9\n"}
RATINGS = {"train": b"userId,movieId,rating,timestamp\n0,1,5,1\n0,2,5,2\n1,0,5,3\n1,2,5,4\n2,1,5,5\n"}
CONTENTS = {"lastfm": TABS, "movielens-small": RATINGS, "online-retail": RATINGS}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        body = self.server.files.get(self.path)
        if body is None:
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Length", str(len(body) + self.server.withheld))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def blob_id(contents):
    return subprocess.check_output(["git", "hash-object", "--stdin"], input=contents).decode().strip()


def files_of(known):
    """Yield each file with its part, and with the dict and the key that hold it."""
    for part, of_part in known.files.items():
        files = of_part if isinstance(of_part, dict) else known.files
        yield from ((part, files, key, files[key]) for key in (list(of_part) if files is of_part else [part]))


@pytest.fixture
def server(monkeypatch, tmp_path):
    """Serves a tiny stand-in for every named set, whose addresses and checksums then point to it."""
    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.files, server.asked, server.withheld = {}, [], 0
    for name, known in named.SETS.items():
        for part, files, key, file in files_of(known):
            body = CONTENTS.get(name, LISTS)[part]
            url, edges = f"http://127.0.0.1:{server.server_port}/{file.name}", 5 if part == "train" else 2
            if isinstance(file, PublicFolder):
                server.files |= {f"/{file.name}/{day}": body for day in ("1.csv", "2.csv")}
                checksums = {"blob_ids": dict.fromkeys(("1.csv", "2.csv"), blob_id(body))}
            else:
                server.files[f"/{file.name}"], checksums = body, {"blob_id": blob_id(body)}
            monkeypatch.setitem(files, key, dataclasses.replace(file, url=url, edges=edges, **checksums))
    monkeypatch.delenv("LIGHTREC_DATA", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("pooch.os_cache", lambda project: tmp_path / "cache")
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def cached():
    return sorted(path.name for path in Path("cache").rglob("*") if path.is_file())


@pytest.mark.parametrize("name", named.SETS)
def test_a_set_is_downloaded_once_with_its_credit(lightrec, server, name):
    flags = f"--config popular --data.name {name} --data.split none --data.item_features []"
    first = lightrec(f"fit {flags}")
    assert named.SETS[name].credit in first.err and "100%" in first.err and "published" not in first.err
    results = lightrec.fit(flags)
    assert (results["data"]["train"], results["data"]["test"]) == (5, 2 if "test" in named.SETS[name].files else 0)
    assert len(server.asked) == (2 if name == "online-retail" else len(list(files_of(named.SETS[name]))))


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda server: server.files.update({"/gowalla/train.txt": b"0 1\n"}), "wrong checksum"),
        (lambda server: server.files.clear(), "status 404"),
        (lambda server: setattr(server, "withheld", 9), "could not be downloaded"),
        (lambda server: (server.shutdown(), server.server_close()), "Are you offline?"),
    ],
)
def test_a_failed_download_is_explained_and_leaves_nothing(lightrec, server, fault, message):
    fault(server)
    refusal = lightrec.refusal("fit --config popular --data.name gowalla")
    assert message in refusal and "LIGHTREC_DATA" in refusal
    assert cached() == []


def test_a_file_in_place_is_used_and_checked_by_its_count(lightrec, server, monkeypatch):
    Path("mine/gowalla").mkdir(parents=True)
    Path("mine/gowalla/train.txt").write_text("0 1 2\n1 2\n")
    monkeypatch.setenv("LIGHTREC_DATA", "mine")
    assert "holds 3 edges, but the published file has 5" in lightrec("fit --config popular --data.name gowalla").err
    assert cached() == ["test.txt"]


def test_only_a_download_needs_the_extra(lightrec, server, monkeypatch):
    Path("mine/gowalla").mkdir(parents=True)
    Path("mine/gowalla/train.txt").write_text("0 1 2 3\n1 2 3\n")
    Path("mine/gowalla/test.txt").write_text("1 1\n")
    monkeypatch.setenv("LIGHTREC_DATA", "mine")
    monkeypatch.setitem(sys.modules, "pooch", None)
    assert lightrec.fit("--config popular --data.name gowalla --data.split none")["data"]["train"] == 5
    assert lightrec.refusal("fit --config popular --data.name yelp2018").endswith("pip install 'lightrec[download]'")


def test_a_text_model_needs_its_extra(lightrec, log, monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    Path("items.csv").write_text(
        "item,title\n" + "".join(f"i{item},A fine thing number {item}\n" for item in range(36))
    )
    refusal = lightrec.refusal(
        f"fit --config content --data.path {log} --data.items_path items.csv --data.text_model m"
    )
    assert refusal == "Error: data.text_model needs the extra `text`: pip install 'lightrec[text]'"


@needs_data
@pytest.mark.filterwarnings("error::lightrec.errors.LightrecWarning")
@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("gowalla", (29_858, 40_981, 810_128, 217_242)),
        ("lastfm", (1880, 4489, 42_135, 10_533)),
        ("movielens-small", (671, 9066, 100_004, 0)),
        ("amazon-beauty", (22_363, 12_101, 198_502, 0)),
    ],
)
def test_named_sets_have_their_published_sizes(name, counts):
    found = InteractionData(name=name, split="none").dataset.counts()
    assert tuple(found[key] for key in ("users", "items", "train", "test")) == counts


@needs_data
@pytest.mark.parametrize(
    ("name", "part"),
    [
        ("gowalla", "test"),
        ("lastfm", "train"),
        ("lastfm", "test"),
        ("movielens-small", "train"),
        ("amazon-beauty", "train"),
    ],
)
def test_the_checksums_are_those_of_the_published_files(name, part):
    file = named.SETS[name].files[part]
    assert blob_id(file.locate("").read_bytes()) == file.blob_id


@needs_data
def test_the_shops_checksums_are_those_of_its_daily_files():
    folder = named.SETS["online-retail"].files["train"]
    days = sorted(folder.locate("").iterdir())
    assert [day.name.removesuffix(".gz") for day in days] == list(folder.blob_ids)
    assert blob_id(gzip.decompress(days[-1].read_bytes())) == folder.blob_ids[days[-1].stem]


def test_the_addresses_are_the_published_ones():
    lightgcn = "gusye1234/LightGCN-PyTorch/947ca2b3b1d2d3545b114145710cb06c4e57b3d2/data"
    lenskit = "lenskit/lkpy/3bd1c175d6dae4e30da906e4f986797f214d1fe8/data"
    paths = [
        f"{lightgcn}/{name}/{part}.txt" for name in ("gowalla", "yelp2018", "amazon-book") for part in ("train", "test")
    ]
    paths += [f"{lenskit}/ml-latest-small/ratings.csv", f"{lightgcn}/lastfm/data1.txt", f"{lightgcn}/lastfm/test1.txt"]
    paths += [
        "RUCAIBox/CIKM2020-S3Rec/2a81540ae18615d88ef88227b0c066e5b74781e5/data/Beauty.txt",
        "js05212/citeulike-t/4f103c6ea0fe407b23be230837b65517e613c34a/users.dat",
        *(
            f"geonwooko/CascadingRank/aa6e21b4a10041c37da18f619598e574f25f8250/data/taobao/{name}.txt"
            for name in ("view", "cart", "buy", "test")
        ),
        "databricks/Spark-The-Definitive-Guide/4ba5601eb9b9aed1d01ab79775e3af228216ff6f/data/retail-data/by-day",
    ]
    urls = [file.url for known in named.SETS.values() for *_, file in files_of(known)]
    assert urls == [f"https://raw.githubusercontent.com/{path}" for path in paths]


@needs_data
@pytest.mark.parametrize(("name", "items", "first"), [("citeulike-t", 25_975, "0"), ("amazon-beauty", 12_101, "4")])
def test_a_sets_own_item_table_describes_every_item(name, items, first):
    table = named.SETS[name].item_table()
    assert table["item"].n_unique() == items and str(table["item"][0]) == first and len(table.row(0)[1]) >= 3
