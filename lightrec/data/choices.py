"""What a log's events say of how to split it, and of whether having an item again counts."""

import logging
from dataclasses import replace
from itertools import pairwise

import polars as pl

from lightrec.data.events import HELD_OUT, Part
from lightrec.data.io.events import Frames
from lightrec.data.io.roles import PAIR
from lightrec.data.splits import END, Splitting
from lightrec.data.trends import DAY
from lightrec.errors import require

log = logging.getLogger(__name__)

FIRST_REAL_TIME = 3653 * DAY  # 1980: earlier times are steps or orders, counted from 0
_PERIODS = (1, 2, 3, 7, 14, 28, 56, 91, 182, 364)  # days
_LEAST_SHARE, _MOST_SHARE = 0.03, 0.25  # of the events, in a held-out period
_ENOUGH_USERS, _ENOUGH_SHARE = 100, 0.1  # who are scored in each held-out part; the lower counts
_MANY_REPEATS, _MANY_REPEATS_IN_SESSIONS, _LEAST_REPEATS = 0.1, 0.02, 20


def chosen_split(splitting: Splitting, events: pl.DataFrame, has_auxiliary: bool, firsts: pl.DataFrame) -> Splitting:
    """Return the split whose score best foretells the next period, and say which it is.

    Args:
        events: The target events.
        has_auxiliary: Whether there are auxiliary events, which must be cut at the same moments for all users.
        firsts: Each `user` with the `time` of that user's first event of any type, if the log has times.
    """

    def chosen(reason: str, **changes: object) -> Splitting:
        log.info("Split: %s. Change it with --data.split.", reason)
        return replace(splitting, **changes)  # type: ignore[arg-type]

    if "time" not in events:
        return chosen("a random share of each user's edges, since there are no times", split="random")
    first, last = events.select(pl.min("time"), last=pl.max("time")).row(0)
    enough, is_dated = min(_ENOUGH_USERS, _ENOUGH_SHARE * events["user"].n_unique()), first >= FIRST_REAL_TIME
    if has_auxiliary or (is_dated and last - first >= DAY):
        for starts in (_by_rhythm(splitting, events) if is_dated else {}, _by_shares(splitting, events["time"].sort())):
            if starts and _least_returning(events, firsts, starts) >= enough:
                dates = (f"{part} from {_shown(starts[part], is_dated)}" for part in HELD_OUT if part in starts)
                moments = {part: (start, "the period") for part, start in starts.items()}
                reason = f"by date, with {' and '.join(dates)}; the users who were known by then are scored"
                return chosen(reason, split="date", moments=moments, scores_new_users=False)
    if splitting.keeps_orders and (events.group_by("user").agg(pl.n_unique("time"))["time"] > 1).sum() < enough:
        return chosen("a random share of each user's edges, since few come back", split="random", keeps_orders=False)
    if not is_dated:
        return chosen("each user's last orders, since the times give only an order", split="leave_one_out")
    return chosen("each user's latest events, since too few users come back in the log's last periods", split="latest")


def by_sessions(splitting: Splitting, given: Frames) -> Splitting:
    """Return the split that holds out the sessions that ended last, and give each event its session's `END`."""
    for part, events in given.items():
        if "time" not in events:  # later rows are later events
            latest = given["train"]["time"].max() if "time" in given["train"] else 0
            events = events.with_columns(time=pl.int_range(pl.len(), dtype=pl.Int64) * 10**6 + latest)
        given[part] = events.with_columns(pl.max("time").over("user").alias(END))
    splitting = replace(splitting, split="sessions", scores_new_users=False)
    log.info("Split: by sessions. In each of the latest, the last event is to be found. Change it with --data.split.")
    if splitting.names_periods:
        return splitting.with_moments(given)
    shares = replace(splitting, **{f"{part}_share": 0 for part in HELD_OUT if part in given})  # type: ignore[arg-type]
    starts = _by_shares(shares, given["train"].unique("user")[END].sort())
    is_wanted = shares.validation_share or shares.test_share
    require(
        starts or not is_wanted, "Too few sessions end at different times to hold out the latest. Set --data.split."
    )
    return replace(splitting, moments={part: (start, f"data.{part}_share") for part, start in starts.items()})


def comes_back(events: pl.DataFrame) -> bool:
    """Say whether users measurably have the same items again, as opposed to a row being logged twice."""
    are_sessions = END in events  # whose repeats come within minutes
    if "time" in events:
        span = 0 if are_sessions else events.select(pl.max("time") - pl.min("time")).item()
        visits = events.select(*PAIR, pl.col("time") // (DAY if span >= 7 * DAY else 1)).unique()
        later = int(visits.select((pl.col("time") > pl.min("time").over("user")).sum()).item())
        repeats = len(visits) - visits.n_unique(PAIR)
    else:  # a file that was joined to itself has every pair equally often
        counts = events.group_by(PAIR).len()["len"]
        later, repeats = 3 * len(events), len(events) - len(counts) * int(counts.min())  # type: ignore[arg-type]
    many = _MANY_REPEATS_IN_SESSIONS if are_sessions else _MANY_REPEATS
    share, is_on = repeats / max(later, 1), repeats >= max(many * later, _LEAST_REPEATS)
    if is_on:
        measure = f"{share:.0%} of users' later events" if "time" in events else "many events"
        log.info("Repeats: on, since %s are of items that they had before. Change it with --data.repeats.", measure)
    else:
        log.info("Repeats: off, since users rarely come back to an item. Change it with --data.repeats.")
    return is_on


def usual_days(events: pl.DataFrame) -> int:
    """Return about as many days as users take to come back, from a twentieth to a tenth of the log's span."""
    days = events.select("user", pl.col("time") // DAY).unique().sort("user", "time")
    gap = days.select(pl.col("time").diff().over("user").median()).item() or 1
    first, last = events.select(pl.min("time"), last=pl.max("time")).row(0)
    span = (last - first) / DAY
    wanted = max(min(max(gap, span / 20), span / 10), 1)
    return min(_PERIODS, key=lambda days: max(days / wanted, wanted / days))


def _by_rhythm(splitting: Splitting, events: pl.DataFrame) -> dict[Part, int]:
    """Return the starts of periods about as long as users take to come back, if they hold a fair share of the log."""
    period, last = DAY * usual_days(events), events.select(pl.max("time")).item()
    starts: dict[Part, int] = {}
    if {splitting.validation_share, splitting.test_share} - {0, 0.1}:  # the user's own shares
        return {}
    end = (last // DAY + 1) * DAY
    for part in (part for part in reversed(HELD_OUT) if getattr(splitting, f"{part}_share")):
        share = events["time"].is_between(end - period, end, closed="left").sum() / len(events)
        if not _LEAST_SHARE <= share <= _MOST_SHARE:
            return {}
        end = starts[part] = end - period
    return starts


def _by_shares(splitting: Splitting, times: pl.Series) -> dict[Part, int]:
    """Return the starts of periods that hold the held-out shares of these sorted times, if such periods exist."""
    shares = {"validation": splitting.validation_share + splitting.test_share, "test": splitting.test_share}
    starts: dict[Part, int] = {}
    for part in (part for part in HELD_OUT if getattr(splitting, f"{part}_share")):
        earlier = times.filter(times < times[min(round((1 - shares[part]) * len(times)), len(times) - 1)])
        if earlier.is_empty() or any(start > earlier[-1] for start in starts.values()):
            return {}
        # Just after the last earlier target, since a cut at a held-out one would leave in the view that led to it.
        starts[part] = earlier[-1] + 1
    return starts


def _least_returning(events: pl.DataFrame, firsts: pl.DataFrame, starts: dict[Part, int]) -> int:
    """Count the users of each held-out period who were known before it, and return the lowest count."""
    bounds = [*sorted(starts.values()), 2**62]
    return min(
        events.filter(pl.col("time").is_between(start, end, closed="left"))
        .join(firsts.filter(pl.col("time") < start), on="user", how="semi")["user"]
        .n_unique()
        for start, end in pairwise(bounds)
    )


def _shown(time: int, is_dated: bool) -> str:
    text = pl.Series([time]).cast(pl.Datetime("us")).dt.to_string("%F %R")[0].removesuffix(" 00:00")
    return text if is_dated else f"step {-(-time // 10**6):,}"
