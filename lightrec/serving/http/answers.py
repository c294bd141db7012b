"""From the bodies of requests to their lists."""

from typing import Any

import polars as pl

from lightrec.data.io.lookups import ID
from lightrec.errors import LightrecError, require, suggest
from lightrec.serving.features import Tell, described
from lightrec.serving.http import bodies
from lightrec.serving.inputs import Attributes, moment
from lightrec.serving.predictor import Predictor
from lightrec.serving.request import ListRequest

Rows = list[dict[str, Any]]
Answer = tuple[Rows, list[str]]  # a list, and any notes

_OWN = ("users", "history", "basket")  # the fields in which the requests of a batch may differ


def request_of(predictor: Predictor, body: bodies.Recommend | bodies.Rerank, tell: Tell) -> ListRequest:
    """Return a body's request, which is for one user or visitor."""
    user = predictor.visitor if body.users is None else str(body.users).strip()
    values: dict[str, Any] = {
        "users": [user],
        "history": _events({user: body.history or []}) if body.history or body.users is None else None,
        "user_table": _attributes(predictor, user, body.user_table, tell) if body.user_table else None,
    }
    return ListRequest(**vars(body) | values)


def answer_alone(predictor: Predictor, body: bodies.Recommend) -> Answer:
    notes = list[str]()
    (rows,) = _lists(predictor, request_of(predictor, body, notes.append), notes.append).values()
    return rows, notes


def batch_key(predictor: Predictor, body: bodies.Recommend) -> str | None:
    """Return what the requests that can be ranked with this one share, or None if it must be answered alone."""
    history, graph = body.history or [], predictor.dataset.graph
    events = [of for of in history if isinstance(of, bodies.Event)]
    if body.user_table or body.unlike or any(event.time for event in events):  # a time moves the whole query
        return None
    if body.users is not None and predictor.dataset.users.rows([str(body.users).strip()]) < 0:
        return None
    ids = [str(getattr(of, "item", of)).strip() for of in (*history, *(body.basket or ()))]
    if ids and ((rows := graph.items.rows(ids)).min() < 0 or not graph.item_degrees[rows].all()):  # which needs a note
        return None
    return repr([bool(history), bool(body.basket), *(of for name, of in vars(body).items() if name not in _OWN)])


def answer_together(predictor: Predictor, batch: list[bodies.Recommend]) -> list[Answer] | None:
    """Answer requests of one `batch_key` by one ranking, or return None if any must be answered alone after all."""
    users = [
        f"{predictor.visitor} {place}" if of.users is None else str(of.users).strip() for place, of in enumerate(batch)
    ]
    first, notes = batch[0], list[str]()
    if len(batch) == 1 or ((first.history or first.basket) and len(set(users)) < len(users)):
        return None
    by_user = dict(zip(users, batch, strict=True))
    has_events = first.history or any(body.users is None for body in batch)
    values: dict[str, Any] = {
        "users": users,
        "history": _events({user: of.history or [] for user, of in by_user.items()}) if has_events else None,
        "basket": {user: of.basket for user, of in by_user.items()} if first.basket else None,
    }
    try:
        lists = _lists(predictor, ListRequest(**vars(first) | values), notes.append)
    except LightrecError:  # which may be one request's fault
        return None
    return None if notes and first.history else [(lists[user], notes) for user in users]


def _lists(predictor: Predictor, request: ListRequest, tell: Tell) -> dict[str, Rows]:
    lists: dict[str, Rows] = {user: [] for user in request.users}  # type: ignore[union-attr]
    for frame in predictor.recommend(request, tell):
        for row in frame.to_dicts():
            del row["rank"]
            lists[row.pop("user")].append(row)
    return lists


def _events(histories: dict[str, list[Any]]) -> pl.DataFrame:
    def row(user: str, event: Any) -> tuple[Any, ...]:
        if not isinstance(event, bodies.Event):
            return user, str(event).strip(), None, None
        time = None if event.time is None else moment(event.time)
        return user, str(event.item).strip(), time, None if event.type is None else str(event.type)

    rows = [row(user, event) for user, history in histories.items() for event in history]
    return pl.DataFrame(rows, {"user": pl.String, "item": pl.String, "time": pl.Int64, "type": pl.String}, orient="row")


def _attributes(predictor: Predictor, user: str, values: dict[str, Any], tell: Tell) -> Attributes:
    dataset = predictor.dataset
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
