"""Replaying a log's last periods: a fit before each, whose lists are compared with what users then took."""

import io
import logging
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import redirect_stdout
from datetime import UTC, date, datetime
from itertools import pairwise
from pathlib import Path
from typing import Any

import polars as pl

from lightrec.data.datamodule import InteractionData
from lightrec.data.io.roles import PAIR
from lightrec.data.profile import Profile
from lightrec.errors import LightrecError, require
from lightrec.experiments.past import Past
from lightrec.report.backtest import MODEL, Period, summary, write_page
from lightrec.report.results import baselines
from lightrec.serving.monitoring import baseline_predictor
from lightrec.serving.output import without_formulas
from lightrec.serving.predictor import Predictor
from lightrec.serving.request import ListRequest
from lightrec.serving.run import restore_for_serving
from lightrec.storage.folder import REPORT, new_path
from lightrec.storage.permissions import as_private_as
from lightrec.support.files import is_free, replacing, write_text
from lightrec.support.messages import notes_shown
from lightrec.training.api import recipe_of
from lightrec.training.building import AddFrames, FitCLI, build
from lightrec.training.stages import run_fit

_log = logging.getLogger(__name__)

PERIODS = "periods.csv"


def backtest(
    log: Any = None,
    config: str | Path | Sequence[str | Path] = "default",
    out: str | Path | None = None,
    *,
    periods: int = 4,
    days: int | None = None,
    by: str | None = None,
    k: int = 10,
    **keys: Any,
) -> pl.DataFrame:
    """Do all that `lightrec backtest` does, and return the rows of its periods.csv.

    Args:
        log: As for `fit`, and so are `config` and `keys`, such as `value="Quantity * UnitPrice"`.
        out: A new folder, for report.html and periods.csv. The default is one in `runs/`.
        periods: How many of the log's last periods to replay. Each takes a fit.
        days: A period's length. The default is about as long as users take to come back.
        by: A column of the log, or of the table of items or users, by whose values to part the results.
        k: The length of each list.
    """
    arguments, add_frames = recipe_of(log, config, **keys)
    with notes_shown():
        return replay(arguments, Path(out or new_path("backtest")), periods, days, by, k, add_frames)


def replay(
    arguments: list[str],
    out: Path,
    periods: int,
    days: int | None,
    by: str | None,
    k: int,
    add_frames: AddFrames | None = None,
) -> pl.DataFrame:
    """Backtest the fit that these arguments of `lightrec fit` describe, write the folder, and return the summary."""
    require(min(periods, k, 1 if days is None else days) > 0, "--periods, --days and -k must be 1 or more.")
    require(is_free(out), f"{out} already exists, and is never overwritten. Choose another --out.")
    draft = build(arguments, profile=Profile(), add_frames=add_frames)  # which does not read the log
    require(
        not (draft.resume or draft.config.init_from),
        "A backtest fits afresh, since an earlier run may know the periods. It takes no --resume or --init-from.",
    )
    require(draft.trainer.world_size == 1, "A backtest runs in one process. Set --trainer.devices 1.")
    data, replayed = draft.fit.data, list[Period]()
    sources = [*data.sources.values(), *(table.source for table in data.tables.values())]
    past = Past(data, periods, days, by)
    refit = ["--refit=true"] if data.name else []  # a named set has none by default, so its fit would be stale
    with replacing(out.absolute()) as folder, tempfile.TemporaryDirectory(prefix="lightrec-") as runs:
        for start, end in pairwise(past.bounds):
            _log.info("Period %d of %d: fitting on what was known before %s.", len(replayed) + 1, periods, _day(start))
            cli = _fitted([*refit, *arguments, f"--out={runs}/before-{_day(start)}"], past, start)
            taken = past.taken(start, end, cli.fit.data.dataset.repeats)
            replayed.append(Period(_day(start), _day(end - 1), taken, dict(_hits(cli, taken, k))))
        table = summary(replayed)
        folder.mkdir()
        with as_private_as(sources, folder):
            write_text(folder / PERIODS, without_formulas(table).write_csv())
            write_page(folder / REPORT, table, replayed, k, by, has_tables=any(data.given_tables()))
    return table


def _fitted(arguments: list[str], past: Past, start: int) -> FitCLI:
    def rewind(data: InteractionData) -> None:
        past.rewind(data, start)

    try:
        with redirect_stdout(io.StringIO()):  # its scores and its advice are of a run that is not kept
            run_fit(cli := build([*arguments, "--report=false"], add_frames=rewind))
    except LightrecError as error:
        raise LightrecError(f"The fit before {_day(start)} failed: {error}") from error
    return cli


def _hits(cli: FitCLI, taken: pl.DataFrame, k: int) -> Iterator[tuple[str, pl.Series]]:
    """Yield the name of the model and of each baseline, and whether its lists held each pair that was taken."""
    saved = restore_for_serving(cli.fit.folder)[1]
    rivals = baselines(cli.fit.data.dataset, saved.metric, saved.parts.fallback, saved.dataset)
    predictors = {MODEL: Predictor.of(saved.parts, saved.dataset)}
    predictors |= {name: baseline_predictor(ranker, saved.dataset) for name, ranker in rivals}
    users, pairs = taken.filter("is_known")["user"].unique(maintain_order=True), taken.select(PAIR).with_row_index()
    for name, predictor in predictors.items():
        is_hit = pl.repeat(False, len(taken), eager=True)
        for lists in predictor.recommend(ListRequest(users=users, k=k), tell=lambda note: None) if len(users) else ():
            is_hit.scatter(pairs.join(lists, PAIR, "semi")["index"], True)
        yield name, is_hit


def _day(time: int) -> date:
    return datetime.fromtimestamp(time // 10**6, UTC).date()
