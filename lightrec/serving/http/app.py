"""The routes. They keep no state, and no text of a request is ever a path, SQL or a pattern."""

import os
import threading
import warnings
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import polars as pl
from fastapi import FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Gauge, ProcessCollector, generate_latest

from lightrec.data.io.lookups import ID
from lightrec.errors import LightrecError, require, suggest
from lightrec.serving.features import Tell, described
from lightrec.serving.http import bodies
from lightrec.serving.http.batching import Batcher
from lightrec.serving.http.faults import detail_of
from lightrec.serving.http.guard import Guard
from lightrec.serving.http.reloading import Live, Watcher
from lightrec.serving.inputs import Attributes, moment
from lightrec.serving.lookup import NothingToList
from lightrec.serving.request import ListRequest
from lightrec.support.messages import plain_messages

TOKEN, RUN, CATALOG = "LIGHTREC_TOKEN", "LIGHTREC_SERVE_RUN", "LIGHTREC_SERVE_CATALOG"

Lists = dict[str, list[dict[str, Any]]]  # by user


def create_app(watcher: Watcher, token: str | None) -> FastAPI:
    @asynccontextmanager
    async def watching(app: FastAPI) -> AsyncIterator[None]:
        stopped = threading.Event()
        (thread := threading.Thread(target=watcher.watch, args=[stopped], daemon=True)).start()
        yield
        stopped.set()
        thread.join()

    app = FastAPIOffline(title="lightrec", version=version("lightrec"), lifespan=watching, redoc_url=None)
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    age = Gauge("lightrec_model_age_seconds", "Since its file was written", registry=registry)
    age.set_function(lambda: watcher.age)
    failed = Gauge("lightrec_reload_failed", "1 while newer files are refused", registry=registry)
    failed.set_function(lambda: bool(watcher.problem))
    app.add_middleware(Guard, token=token, registry=registry)
    batcher = Batcher[tuple[Lists, list[str]]]()

    # A list takes less time than handing it to a thread would, so it is made in the event loop. Reasons take longer.
    @app.post("/recommend", response_model=bodies.Items)
    async def recommend(body: bodies.Recommend) -> Response:
        """Return the best items for a user, a visitor's history, or both."""
        live = watcher.live
        user, rank = _user(live, body), partial(_lists, live, body)
        if body.explain:
            lists, notes = await run_in_threadpool(rank, [user])
        elif body.history or body.user_table or live.predictor.dataset.users.rows([user]) < 0:
            lists, notes = rank([user])
        else:  # neither the rest of the query nor its notes depend on the user
            lists, notes = await batcher.join((id(live), repr(vars(body) | {"users": None})), user, rank)
        return _answer(live, lists[user], notes)

    @app.post("/similar", response_model=bodies.Items)
    async def similar(body: bodies.Similar) -> Response:
        """Return the items most like one item."""
        live, notes = watcher.live, list[str]()
        rows = live.predictor.similar(ListRequest(**vars(body)), notes.append)
        return _answer(live, rows.drop("item", "rank").rename({"similar": "item"}).to_dicts(), notes)

    @app.post("/rerank", response_model=bodies.Items)
    async def rerank(body: bodies.Rerank) -> Response:
        """Return each of the given items once, best first, with unknown ones last in their given order."""
        live, notes = watcher.live, list[str]()
        rows = live.predictor.rerank(_request(live, body, [_user(live, body)], notes.append), notes.append)
        return _answer(live, rows.drop("user", "rank").to_dicts(), notes)

    @app.post("/audience", response_model=bodies.Users)
    def audience(body: bodies.Audience) -> Response:
        """Return the users who are likeliest to take one item. It scores all users, and so runs in a thread."""
        live, notes = watcher.live, list[str]()
        rows = live.predictor.audience(ListRequest(**vars(body)), notes.append)
        return _answer(live, rows.select("user", "score").to_dicts(), notes, "users")

    @app.get("/health")
    async def health() -> dict[str, Any]:
        """Say which model serves. The status is `stale` while newer files are refused, and `problem` says why."""
        problem = watcher.problem
        facts = {
            "status": "stale" if problem else "ok",
            "model": watcher.live.model.id,
            "age_seconds": round(watcher.age),
        }
        return facts | {"problem": problem}

    @app.get("/metrics", response_class=Response)
    async def metrics() -> Response:
        """Return the server's counts and times, for Prometheus."""
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    @app.exception_handler(NothingToList)
    async def list_nothing(request: Request, error: NothingToList) -> Response:
        """Answer with an empty list, since a page must still be drawn for an item that the run has not met."""
        return _answer(watcher.live, [], [error.note], "users" if request.url.path == "/audience" else "items")

    @app.exception_handler(LightrecError)
    async def refuse(request: Request, error: LightrecError) -> Response:
        return JSONResponse({"detail": str(error)}, 422)

    @app.exception_handler(RequestValidationError)
    async def refuse_body(request: Request, error: RequestValidationError) -> Response:
        return JSONResponse({"detail": detail_of(error)}, 422)

    return app


def app_from_environment() -> FastAPI:
    """Build the app of one of several workers. Each is a process, so it sets up its own messages, for good."""
    messages, catalog = ExitStack(), os.environ.get(CATALOG)
    messages.enter_context(plain_messages())
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the command has just given them
        watcher = Watcher(Path(os.environ[RUN]), Path(catalog) if catalog else None)
    app = create_app(watcher, os.environ.get(TOKEN))
    app.state.messages = messages
    return app


def _user(live: Live, body: bodies.Recommend | bodies.Rerank) -> str:
    return live.predictor.visitor if body.users is None else str(body.users).strip()


def _request(live: Live, body: bodies.Recommend | bodies.Rerank, users: list[str], tell: Tell) -> ListRequest:
    """Return a body's request for these users. A body with a history or attributes is for one."""
    values: dict[str, Any] = {
        "users": users,
        "history": _events(users[0], body.history or []) if body.history or body.users is None else None,
        "user_table": _attributes(live, users[0], body.user_table, tell) if body.user_table else None,
    }
    return ListRequest(**vars(body) | values)


def _lists(live: Live, body: bodies.Recommend, users: list[str]) -> tuple[Lists, list[str]]:
    """Return the lists that a body asks for, and any notes."""
    lists, notes = Lists({user: [] for user in users}), list[str]()
    for frame in live.predictor.recommend(_request(live, body, users, notes.append), notes.append):
        for row in frame.to_dicts():
            del row["rank"]
            lists[row.pop("user")].append(row)
    return lists, notes


def _events(user: str, history: list[Any]) -> pl.DataFrame:
    events = [
        event if isinstance(event, bodies.Event) else bodies.Event(item=event, time=None, type=None)
        for event in history
    ]
    times = [None if event.time is None else moment(event.time) for event in events]
    columns: dict[str, Any] = {
        "user": [user] * len(events),
        "item": [str(event.item).strip() for event in events],
        "time": times,
    }
    columns["type"] = [None if event.type is None else str(event.type) for event in events]
    return pl.DataFrame(columns, {"user": pl.String, "item": pl.String, "time": pl.Int64, "type": pl.String})


def _attributes(live: Live, user: str, values: dict[str, Any], tell: Tell) -> Attributes:
    dataset = live.predictor.dataset
    require("user" in dataset.features, "attributes: the run was fitted without a user table.")
    names = [column.name for column in dataset.features["user"].columns]
    require(
        values.keys() & names,
        f"attributes: none is a column that the run learnt from. {suggest(next(iter(values)), names)}",
    )
    cells = {
        name: "|".join(map(str, value)) if isinstance(value, list) else value
        for name in names
        if (value := values.get(name)) is not None
    }
    row = pl.DataFrame({ID: [user], **{name: [str(cell)] for name, cell in cells.items()}})
    return Attributes(*described(dataset, "user", row, tell))


def _answer(live: Live, rows: list[dict[str, Any]], notes: list[str], key: str = "items") -> Response:
    return JSONResponse({key: rows, "model": live.model.id} | ({"note": " ".join(notes)} if notes else {}))
