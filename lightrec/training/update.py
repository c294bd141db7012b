"""`lightrec update`: a run and later events make a new run, which keeps all that the fit chose."""

import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import polars as pl
import torch

from lightrec.data.dataset import Dataset
from lightrec.data.filters import Filters
from lightrec.data.io.database import with_query
from lightrec.data.io.exports import read_export, without_overlap
from lightrec.data.io.folders import files_of
from lightrec.data.io.lookups import ID, Role, one_row_each, read_lookup
from lightrec.data.io.open import reading
from lightrec.data.merging import Merged, merged
from lightrec.errors import LightrecError, counted, require, warn
from lightrec.models.closed_form import ClosedForm
from lightrec.plugin.initialisation import discarded_weights
from lightrec.ranking import Query
from lightrec.ranking.fallback import Fallback
from lightrec.ranking.lists import top_items
from lightrec.serving.features import described
from lightrec.serving.run import Run, load
from lightrec.storage import checkpoint, folder
from lightrec.storage.checkpoint import BEST, KEY, REFIT
from lightrec.storage.folder import ADDED, BASE, CONFIG, MEMBERS, METRICS, REPORT, RESULTS, results_as_json
from lightrec.storage.permissions import as_private_as
from lightrec.storage.stored_parts import StoredParts
from lightrec.support.archive import write_archive
from lightrec.support.files import is_free, replacing, write_text
from lightrec.support.messages import notes_shown
from lightrec.support.urls import urls_in
from lightrec.training.growing import grown_weights

log = logging.getLogger(__name__)

_OF_THE_FIT = (CONFIG, METRICS, REPORT, BEST, f"{MEMBERS}/*/{METRICS}")
# A full fit is due once the events, or the items, have grown by more than this share.
_MOST_GROWTH, _MOST_NEW_ITEMS = 0.25, 0.1


def update(run: str | Path | Run, events: Any, out: str | Path | None = None, query: str | None = None) -> Run:
    """Do all that `lightrec update` does, and open the new run.

    Args:
        run: A run's folder, which is left as it is. It may be an update itself.
        events: A path, a database's URL, a polars or pandas frame, or a dict of those by type of event. Its columns
            are those of the run's log.
        out: The new run's folder. The default is a new one in `runs/`.
        query: With a URL, the SELECT that gives the events. The default is the run's own `data.query`.
    """
    with notes_shown():
        return load(write_update(run.path if isinstance(run, Run) else Path(run), events, out, query))


def write_update(run: Path, events: Any, out: str | Path | None, query: str | None) -> Path:
    """Write the updated run, which appears only once it is whole, and return its folder."""
    folder.require_finished(run)
    require(checkpoint.file_of(run) != run, f"{run} is one checkpoint. Give its run's folder.")
    out, run = folder.new_path("update") if out is None else Path(out), run.resolve()  # a link may move meanwhile
    require(is_free(out), f"{out} already exists, and is never overwritten. Choose another --out.")
    require(run not in out.resolve().parents, f"{out} is inside the run, which is never changed. Choose another --out.")
    results, data = folder.read_results(run), folder.read_config(run)["data"]
    earlier = results.get("update")
    if urls_in(events):
        query = query or data.get("query")
        require(query, 'The run\'s log came from no database, so add its SQL, as in --query "SELECT * FROM sales".')
    events = with_query(events, query)
    # Every update starts from the fit itself, so that many small ones add up to one large one.
    base = checkpoint.read(run / BASE if earlier else checkpoint.serving_file(run), mapped=False)
    dataset = checkpoint.dataset_of(base)
    _require_events_as_logged(dataset, run)
    rows = read_export(events, dataset.layout, {"user": dataset.users, "item": dataset.items})
    if earlier:
        with reading(run / ADDED):
            rows = without_overlap(pl.read_parquet((run / ADDED).read_bytes()), rows)
    tables = {role: path for role in get_args(Role) if role in dataset.features and (path := data.get(f"{role}s_path"))}
    filters = Filters(None, data.get("min_user_edges", 1), data.get("min_item_edges", 1))
    grown = merged(_with_tables(dataset, tables), rows, filters)
    base, refit = _checkpoints(base, dataset, grown.dataset)
    summary = _summary(dataset, grown)
    results |= {"refit": {"train": grown.dataset.graph.num_edges, "test": {}}, "update": summary}
    with _new_folder(out, [run, events, *tables.values()]) as partial:
        for own in (file for pattern in _OF_THE_FIT for file in run.glob(pattern)):
            with replacing(partial / own.relative_to(run)) as file:
                shutil.copyfile(own, file)
        for name, contents in {BASE: base, REFIT: refit}.items():
            with replacing(partial / name) as file:
                write_archive(contents, file)
        with replacing(partial / ADDED) as file:
            rows.write_parquet(file)
        write_text(partial / RESULTS, results_as_json(results))
    _tell(summary, earlier["events"] if earlier else 0)
    return out


@contextmanager
def _new_folder(out: Path, inputs: list[Any]) -> Iterator[Path]:
    """Yield a hidden folder that is as private as the inputs, and that becomes `out` once it has been filled."""
    with replacing(out) as partial:
        partial.mkdir()
        if out.exists():
            shutil.copymode(out, partial)
        with as_private_as(inputs, partial):
            yield partial
        if out.exists():  # or the run would take on that empty folder's mode
            out.resolve().rmdir()


def _with_tables(dataset: Dataset, tables: dict[Role, str]) -> Dataset:
    """Read the fit's tables again, for the features of the users and items that its log lacked."""
    features = dict(dataset.features)
    for role, path in tables.items():
        try:
            files_of(Path(path))[0].stat()
        except (OSError, LightrecError):
            log.info("%s is gone, so new %ss have only the features that the fit read.", path, role)
            continue
        known = dataset.items if role == "item" else dataset.users
        table = one_row_each(read_lookup(path, role, known, dataset.layout))
        is_new = (known.rows(table[ID]) < 0) & (features[role].filtered.rows(table[ID]) < 0)
        extra, of_extra = described(dataset, role, table.filter(is_new.numpy()), warn)
        features[role] = replace(features[role], extra=extra, of_extra=of_extra)
    return replace(dataset, features=features)


def _require_events_as_logged(dataset: Dataset, run: Path) -> None:
    """Refuse a run in which new events could not be told from old ones."""
    require(dataset.protocol > 1, f"{run} follows protocol 1, which stored edges and no events. Fit a new run.")
    require(
        dataset.events.histories.times is None or dataset.layout.get("time_column") not in (None, False),
        f"The log of {run} had orders and no dates, so later events have no place among them. Fit a new run.",
    )


def _checkpoints(base: dict[str, Any], old: Dataset, new: Dataset) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the fit's checkpoint without what is solved again or only trains, and that of the updated model."""
    entry, weights = base[KEY], base["state_dict"]
    with discarded_weights():
        torch.manual_seed(0)
        parts = StoredParts.set_up(entry["parts"], weights, new.graph, Fallback(**entry["fallback"]))
        solved = (name for name, model in parts.modules().named_modules() if isinstance(model, ClosedForm))
        weights = weights | {f"{name}._extra_state": None for name in solved}
        parts.load(weights | grown_weights(weights, parts.modules(), old.graph, new.graph))
        parts.solve()
        everyone = Query.of_dataset(new, None)  # a model that cannot rank must fail here, and not in the server
        top_items(parts.ranker(), everyone[everyone.histories.lengths.argmax()[None]], 1)
    base = base | {"state_dict": weights, "optimizer_states": [], "callbacks": {}}
    changes = {"state_dict": weights | parts.modules().state_dict(), KEY: entry | {"dataset": new.to_state()}}
    return base, base | changes


def _summary(fitted: Dataset, grown: Merged) -> dict[str, Any]:
    """Count what has come since the fit, and judge whether that is too much."""
    dataset, count = grown
    before = len((fitted.activity_before(None) or fitted.logged_histories).items)
    growth, items = count / before, len(dataset.items) - len(fitted.items)
    return {
        "events": count,
        "users": len(dataset.users) - len(fitted.users),
        "items": items,
        "growth": round(growth, 4),
        "fit_is_due": growth > _MOST_GROWTH or items > _MOST_NEW_ITEMS * len(fitted.items),
    }


def _tell(summary: dict[str, Any], earlier: int) -> None:
    events, users, items = (counted(summary[f"{noun}s"], f"new {noun}") for noun in ("event", "user", "item"))
    since = f"{events} ({summary['growth']:.1%} more), {users} and {items}"
    log.info("Added %s. Since the fit: %s.", counted(max(summary["events"] - earlier, 0), "event"), since)
    if summary["fit_is_due"]:
        warn(f"A full fit is due, since an update neither trains nor chooses again. Since the last: {since}.")
