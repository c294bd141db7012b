"""Runs' metrics for each user: within groups, and as a file."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl
import torch
from torch import Tensor

from lightrec.data.io.folders import would_read
from lightrec.data.io.lookups import ID, one_row_each, read_lookup
from lightrec.data.io.roles import place_of
from lightrec.errors import LightrecError, require, suggest
from lightrec.metrics.evaluation import USER_MEANS
from lightrec.metrics.groups import by_size, by_value
from lightrec.serving.output import write
from lightrec.storage import checkpoint
from lightrec.storage.folder import files_read_by, read_config
from lightrec.storage.permissions import as_private_as
from lightrec.support.files import is_stream

Values = dict[str, Tensor]
Metrics = dict[str, tuple[Any, int]]  # each name's metric and K


class Scored(NamedTuple):
    """A run's metrics on m users' n held-out edges.

    Attributes:
        model: The model's name.
        users: The users' ids, (m).
        values: Each metric for every user (m), or as one number if it is no mean over them.
        lists: Each user's items, (m, K).
        held_out: Each edge's place among the users, and its item: (2, n).
        activity: Each user's number of training edges, (m).
        popularity: That of each held-out edge's item, (n).
        as_trained: Whether the test's histories lacked the validation events.
    """

    model: str
    users: pl.Series
    values: Values
    lists: Tensor
    held_out: Tensor
    activity: Tensor
    popularity: Tensor
    as_trained: bool = False


def user_means(metrics: Metrics, lists: Tensor, held_out: Tensor) -> Values:
    """Return some of `USER_MEANS` for each of the lists (m, K) that has any of these held-out pairs (2, n)."""
    return {name: metric(k).by_user(lists[:, :k], held_out)[:, 0] for name, (metric, k) in metrics.items()}


def by_group(
    by: str, results: Sequence[Scored], metrics: Metrics, runs: Sequence[str | Path], users_path: Any
) -> dict[str, list[Values]]:
    """Return each run's values within each group. Activity and popularity are the first run's, so that users pair."""
    first = results[0]
    if by == "popularity" and users_path is None:
        are_means = all(metric.label in USER_MEANS for metric, _ in metrics.values())
        require(are_means, f"By popularity, use one of {', '.join(USER_MEANS)}.")
        return {
            label: [user_means(metrics, of.lists, of.held_out[:, edges]) for of in results]
            for label, edges in by_size(first.popularity.numpy()).items()
        }
    for name, values in first.values.items():
        require(values.dim(), f"{name} is one number for all users, so it has none for a group. Leave it out.")
    is_activity = by == "activity" and users_path is None
    groups = by_size(first.activity.numpy()) if is_activity else by_value(_column(by, first.users, runs, users_path))
    return {
        label: [{name: values[torch.tensor(users)] for name, values in of.values.items()} for of in results]
        for label, users in groups.items()
    }


def write_per_user(
    path: Path, results: Sequence[Scored], runs: Sequence[str | Path], inputs: Sequence[Any], exact_ids: bool
) -> None:
    """Write a row for each run and user, for those alone who can read the runs and these other inputs."""
    sources = [*(checkpoint.file_of(Path(run)) for run in runs), *inputs]
    for read in (*sources, *(file for run in runs for file in files_read_by(Path(run)))):
        is_input = isinstance(read, str | Path) and would_read(Path(read).expanduser(), path)
        require(not is_input, f"{path} is an input too, of this command or of a run. Choose another --per-user.")
    require(not path.is_dir(), f"{path} is a folder. Give --per-user a file's name.")
    frames = (_rows(str(run), result) for run, result in zip(runs, results, strict=True))
    if is_stream(path):
        return write(frames, path, exact_ids)
    file = path.resolve()
    mode = file.stat().st_mode if file.exists() else None
    if mode is None:  # the new file takes the mode of the one that it replaces
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    try:
        with as_private_as(sources, file):
            write(frames, path, exact_ids)
    except BaseException:
        file.unlink() if mode is None else file.chmod(mode)
        raise


def _rows(run: str, result: Scored) -> pl.DataFrame:
    counts = {"train_edges": result.activity, "held_out_edges": result.held_out[0].bincount()}
    numbers = {name: of.numpy() for name, of in (counts | result.values).items() if of.dim()}
    return pl.DataFrame({"user": result.users, "run": run, "model": result.model, **numbers})


def _column(name: str, users: pl.Series, runs: Sequence[str | Path], given: Any) -> pl.Series:
    """Return each user's commonest cell in this column, from the first table that has it."""
    dataset, names = checkpoint.dataset_of(checkpoint.read(runs[0])), list[str]()

    def wanted(header: list[str]) -> list[str]:
        names.extend(header)
        return [] if (place := place_of([name], header)) is None else [header[place]]

    for source in dict.fromkeys(_tables_of(runs)) if given is None else [given]:
        with suppress(*([LightrecError] if given is None else [])):  # a log may well be no table with a header
            if (table := read_lookup(source, "user", dataset.users, dataset.layout, wanted)).width > 2:
                break
    else:
        where = "The user table has no" if given is not None else "No user table or log of these runs has a"
        choices = suggest(name, ["activity", "popularity", *dict.fromkeys(names)])
        raise LightrecError(f"{where} column {name!r}. {choices} Or give a table with --data.users_path.")
    table = one_row_each(table.drop(pl.selectors.by_index(1)))
    cells = users.to_frame(ID).join(table, ID, "left", maintain_order="left").to_series(1)
    require(cells.count(), f"None of the scored users, such as {users[0]!r}, has a value in the column {name!r}.")
    return cells


def _tables_of(runs: Sequence[str | Path]) -> Iterator[Path]:
    """Yield the paths of the runs' user tables, and then of their logs. As a `Path`, none can name a database."""
    for key in ("users_path", "path"):
        for run in map(Path, runs):
            with suppress(OSError, LightrecError):  # a checkpoint may stand alone
                named = read_config(run if run.is_dir() else run.parent)["data"].get(key)
                yield from map(Path, named.values() if isinstance(named, dict) else filter(None, [named]))
