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

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from lightrec.errors import LightrecError
from lightrec.serving.http import bodies
from lightrec.serving.http.answers import Answer, answer_alone, answer_together, batch_key, request_of
from lightrec.serving.http.batching import Batcher, Busy, Turns
from lightrec.serving.http.faults import detail_of
from lightrec.serving.http.guard import Guard, busy
from lightrec.serving.http.metrics import SHARED_METRICS, registry_of
from lightrec.serving.http.reloading import Live, Watcher
from lightrec.serving.lookup import NothingToList
from lightrec.serving.request import ListRequest
from lightrec.support.messages import plain_messages

TOKEN, RUN, CATALOG = "LIGHTREC_TOKEN", "LIGHTREC_SERVE_RUN", "LIGHTREC_SERVE_CATALOG"


def create_app(watcher: Watcher, token: str | None) -> FastAPI:
    @asynccontextmanager
    async def watching(app: FastAPI) -> AsyncIterator[None]:
        stopped = threading.Event()
        (thread := threading.Thread(target=watcher.watch, args=[stopped], daemon=True)).start()
        yield
        stopped.set()
        thread.join()

    app = FastAPIOffline(title="lightrec", version=version("lightrec"), lifespan=watching, redoc_url=None)
    registry = registry_of(watcher)
    app.add_middleware(Guard, token=token, registry=None if SHARED_METRICS in os.environ else registry)
    batcher, turns = Batcher[bodies.Recommend, Answer](), Turns()

    # A list takes less time than handing it to a thread would, so it is made in the event loop. Reasons take longer.
    @app.post("/recommend", response_model=bodies.Items)
    async def recommend(body: bodies.Recommend) -> Response:
        """Return the best items for a user, a visitor's history, or both."""
        live, answer = watcher.live, None
        if body.explain:
            answer = await turns.run(partial(answer_alone, live.predictor, body))
        elif key := batch_key(live.predictor, body):
            answer = await batcher.join((id(live), key), body, partial(answer_together, live.predictor))
        return _answer(live, *answer or answer_alone(live.predictor, body))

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
        rows = live.predictor.rerank(request_of(live.predictor, body, notes.append), notes.append)
        return _answer(live, rows.drop("user", "rank").to_dicts(), notes)

    @app.post("/audience", response_model=bodies.Users)
    async def audience(body: bodies.Audience) -> Response:
        """Return the users who are likeliest to take one item. It scores all users, and so runs in a thread."""
        live, notes = watcher.live, list[str]()
        rows = await turns.run(partial(live.predictor.audience, ListRequest(**vars(body)), notes.append))
        return _answer(live, rows.select("user", "score").to_dicts(), notes, "users")

    @app.get("/health")
    @app.head("/health", include_in_schema=False)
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

    @app.exception_handler(Busy)
    async def put_off(request: Request, error: Busy) -> Response:
        return busy()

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


def _answer(live: Live, rows: list[dict[str, Any]], notes: list[str], key: str = "items") -> Response:
    return JSONResponse({key: rows, "model": live.model.id} | ({"note": " ".join(notes)} if notes else {}))
