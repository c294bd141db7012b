"""The public data sets that `data.name` knows."""

from collections.abc import Callable
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import Literal

import polars as pl

from lightrec.data.events import Part
from lightrec.data.named import catalogs
from lightrec.data.named.download import PublicFile, PublicFolder
from lightrec.errors import require, suggest

DEMO = "demo"

_GITHUB = "https://raw.githubusercontent.com"
_LIGHTGCN = f"{_GITHUB}/gusye1234/LightGCN-PyTorch/947ca2b3b1d2d3545b114145710cb06c4e57b3d2/data"
_LENSKIT = f"{_GITHUB}/lenskit/lkpy/3bd1c175d6dae4e30da906e4f986797f214d1fe8/data"
_S3REC = f"{_GITHUB}/RUCAIBox/CIKM2020-S3Rec/2a81540ae18615d88ef88227b0c066e5b74781e5/data"
_SPARK_GUIDE = f"{_GITHUB}/databricks/Spark-The-Definitive-Guide/4ba5601eb9b9aed1d01ab79775e3af228216ff6f/data"
_CITEULIKE = f"{_GITHUB}/js05212/citeulike-t/4f103c6ea0fe407b23be230837b65517e613c34a"
_CASCADING_RANK = f"{_GITHUB}/geonwooko/CascadingRank/aa6e21b4a10041c37da18f619598e574f25f8250/data"
_ATTRIBUTES = "Beauty_item2attributes.json"
_RETAIL_DAYS = dict(line.split() for line in (files(__package__) / "online-retail.txt").read_text().splitlines())


@dataclass(frozen=True)
class NamedSet:
    """A data set's files, how to read them, and its credit and terms."""

    files: dict[Part, PublicFile | PublicFolder | dict[str, PublicFile]]  # the last by type of event
    credit: str
    format: str = "table"
    columns: dict[str, int] = field(default_factory=dict)  # each role's position, where there is no header
    split: Literal["leave_one_out"] | None = None  # its usual one, where that is not the default
    as_frame: Callable[[Path], pl.DataFrame] | None = None  # for a log that is no table
    items: tuple[Callable[..., pl.DataFrame], list[PublicFile]] | None = None  # how to make its item table, and of what

    def item_table(self) -> pl.DataFrame | None:
        return self.items and self.items[0](*(file.locate(self.credit) for file in self.items[1]))


def _file(source: str, name: str, blob_id: str, edges: int, called: str | None = None) -> PublicFile:
    return PublicFile(called or name, f"{source}/{name}", edges, blob_id)


SETS = {
    "gowalla": NamedSet(
        {
            "train": _file(_LIGHTGCN, "gowalla/train.txt", "a27782bd7a1d4d0744148dc0460ea94da74763f2", 810_128),
            "test": _file(_LIGHTGCN, "gowalla/test.txt", "9ed5af4b5d21511f33740b4e22e3852f45671800", 217_242),
        },
        "Check-ins collected by Cho, Myers and Leskovec (KDD 2011), and split by Wang et al. (SIGIR 2019). Cite both.",
        "lists",
    ),
    "yelp2018": NamedSet(
        {
            "train": _file(_LIGHTGCN, "yelp2018/train.txt", "cda12361055ba448ae4bd1070f6000c16dea8f22", 1_237_259),
            "test": _file(_LIGHTGCN, "yelp2018/test.txt", "30dfbc3437b27b74cb2970b435a5ec93ad9f2468", 324_147),
        },
        "From Yelp's 2018 data set, whose own terms of use apply. Split by Wang et al. (SIGIR 2019).",
        "lists",
    ),
    "amazon-book": NamedSet(
        {
            "train": _file(_LIGHTGCN, "amazon-book/train.txt", "6ef55159c5f1fd7f6d86eb9ff290d0cc2854ac99", 2_380_730),
            "test": _file(_LIGHTGCN, "amazon-book/test.txt", "09e5da4e0bf46c751c4ba0f4375e414fd13512cd", 603_378),
        },
        "Reviews collected by He and McAuley (WWW 2016), and split by Wang et al. (SIGIR 2019). Cite both.",
        "lists",
    ),
    "movielens-small": NamedSet(
        {"train": _file(_LENSKIT, "ml-latest-small/ratings.csv", "d1252789c2a4c88f1155f68b5d0a196df9410e67", 100_004)},
        "By GroupLens (Harper and Konstan, 2015). Cite it; commercial use needs GroupLens's permission.",
    ),
    "lastfm": NamedSet(
        {
            "train": _file(
                _LIGHTGCN, "lastfm/data1.txt", "35bf4551dfd63df6d68be9b09214fafd0927212d", 42_135, "lastfm/train.tsv"
            ),
            "test": _file(
                _LIGHTGCN, "lastfm/test1.txt", "c4227df62457fa5b3bf2926d13cae0218f2bebea", 10_533, "lastfm/test.tsv"
            ),
        },
        "HetRec 2011 (Cantador, Brusilovsky and Kuflik), from Last.fm. For non-commercial use only.",
        columns={"user": 0, "item": 1},
    ),
    "amazon-beauty": NamedSet(
        {
            "train": _file(
                _S3REC, "Beauty.txt", "a29773026846d857ec8176cb25f37b23ecf20155", 198_502, "amazon-beauty/Beauty.txt"
            )
        },
        "Reviews collected by McAuley et al. (SIGIR 2015), and prepared by Zhou et al. (CIKM 2020). For research.",
        "lists",
        split="leave_one_out",
        items=(
            catalogs.beauty_attributes,
            [_file(_S3REC, _ATTRIBUTES, "805189e7a6dd1005ef38344f5d556f27b8dc240f", 0, f"amazon-beauty/{_ATTRIBUTES}")],
        ),
    ),
    "citeulike-t": NamedSet(
        {
            "train": _file(
                _CITEULIKE, "users.dat", "a363574955fa4def72e3025ee79c2e36b9a05fd0", 134_860, "citeulike-t/users.dat"
            )
        },
        "Saved articles from CiteULike, collected by Wang, Chen and Li (IJCAI 2013). Cite them.",
        as_frame=catalogs.citeulike_log,
        items=(
            catalogs.citeulike_articles,
            [
                _file(_CITEULIKE, name, blob_id, 0, f"citeulike-t/{name}")
                for name, blob_id in {
                    "mult.dat": "2805aec9d45376f5c2383db8bb0e0bed01290cb1",
                    "vocabulary.dat": "4f16a05cde545a2e84ac09bc6ecedb3b560c4f5c",
                }.items()
            ],
        ),
    ),
    "taobao": NamedSet(
        {
            "train": {
                "view": _file(_CASCADING_RANK, "taobao/view.txt", "1e7c9f704b1c776116fe90b778774ade7fb0fd13", 873_954),
                "cart": _file(_CASCADING_RANK, "taobao/cart.txt", "084541c58e1c75af97b0dafc478b6a9bfb9856d9", 195_476),
                "buy": _file(_CASCADING_RANK, "taobao/buy.txt", "90746fb46e435683b46e7bff13f81ef660d15a01", 92_180),
            },
            "test": _file(_CASCADING_RANK, "taobao/test.txt", "4b8e942a100cc6080f0ceca91498cdde21619594", 15_449),
        },
        "From Alibaba's Taobao, and split by Cheng et al. (WWW 2023). For research.",
        "lists",
    ),
    "online-retail": NamedSet(
        {"train": PublicFolder("online-retail", f"{_SPARK_GUIDE}/retail-data/by-day", 267_615, _RETAIL_DAYS)},
        "A gift shop's invoices, by Chen, Sain and Guo (2012), from the UCI repository. Cite them.",
    ),
}


def named_set(name: str) -> NamedSet:
    require(name in SETS, f"There is no data set named {name!r}. {suggest(name, [DEMO, *SETS])}")
    return SETS[name]
