"""A log's file or frame as a table of the wanted columns."""

import io
import logging
import re
import warnings
from dataclasses import dataclass

import polars as pl

from lightrec.data.io import delimited, guesses
from lightrec.data.io.cells import PAIR, as_text, distinct_names, require_exact_floats, require_room_for_rows, trimmed
from lightrec.data.io.columns import CLOCK, OTHER, Columns, plain
from lightrec.data.io.delimited import Grid, Line
from lightrec.data.io.frames import Frame
from lightrec.data.io.sources import Source, reading
from lightrec.errors import LightrecError, LightrecWarning, require

log = logging.getLogger(__name__)

_IDS = (*PAIR, "session")


@dataclass(frozen=True)
class Table:
    """The wanted columns of a table.

    Attributes:
        source: What to call the table in messages.
        cells: The categories `user` and `item`, any other columns asked for, and each row's `line` and perhaps `file`.
        names: What the table itself calls those columns.
        time_is_a_guess: Whether the time column has an unusual name, and nobody asked for it.
    """

    source: str
    cells: pl.DataFrame
    names: dict[str, str]
    time_is_a_guess: bool = False

    def fault(self, row: int, problem: str) -> LightrecError:
        source = self.cells["file"][row] if "file" in self.cells else self.source
        return LightrecError(f"{source}, line {self.cells['line'][row]}: {problem}")


def read_table(source: Source, format: str, columns: Columns, separator: str | None, time_format: str | None) -> Table:
    with reading(source.name):
        if isinstance(source.content, Frame):
            return _from_frame(source.content, columns, source.name, time_format)
        if format == "lists":
            require(not columns.others and columns.session is None, "Lists have no columns to name.")
            return _from_lists(source.content, source.name)
        return _from_text(source, columns, source.separator or separator, time_format)


def _from_frame(frame: Frame, columns: Columns, source: str, time_format: str | None) -> Table:
    located = columns.locate(frame.header, source)
    places = _with_times(located, frame.columns(frame.header, guesses.SAMPLE_ROWS), columns, source, time_format)
    names = {role: frame.header[place] for role, place in places.items()}
    require_room_for_rows(frame.height(), names, source)
    chosen = frame.columns(set(names.values()))
    for role in _IDS:
        if role in names:
            require_exact_floats(chosen[names[role]], source)
    cells = pl.DataFrame({role: _typed(role, chosen[name], source) for role, name in names.items()})
    return Table(source, trimmed(cells).with_row_index("line", offset=1), names, "time" not in located)


def _typed(role: str, column: pl.Series, source: str) -> pl.Series:
    """Dates and exact weights keep their types. The rest follows the rules for a file's text."""
    dtype = column.dtype
    if role.startswith(OTHER):
        return column.cast(pl.String) if dtype in (pl.Categorical, pl.Enum) else column
    if role == "time" and dtype in (pl.Date, pl.Datetime):
        return column
    if role == "time" and dtype == pl.Float32 and _is_coarse(column):
        message = f"{source}: {column.name} holds float32, which has rounded times, so that close ones now tie."
        warnings.warn(f"{message} Save them as integers or dates.", LightrecWarning, stacklevel=2)
    if role == "weight" and (dtype in (pl.Boolean, pl.Float64) or dtype.is_integer()):
        return column.cast(pl.Float64).fill_nan(None)
    return as_text(column)


def _is_coarse(times: pl.Series) -> bool:
    """Whether float32 is too short for them: for whole numbers, or for the clock in a spreadsheet's day numbers."""
    return (times.abs() >= (2**24 if (times == times.floor()).all() else 2**14)).any()


def _from_lists(text: str, source: str) -> Table:
    words = pl.col("text").str.extract_all(r"\S+")
    lines = pl.DataFrame({"text": io.StringIO(text, newline=None).readlines()}).with_row_index("line", offset=1)
    lists = lines.select("line", user=words.list.first(), item=words.list.slice(1))
    require_room_for_rows(lists.select(pl.col("item").list.len().sum()).item(), PAIR, source)
    return Table(source, trimmed(lists.explode("item", empty_as_null=False)), {})


def _from_text(source: Source, columns: Columns, separator: str | None, time_format: str | None) -> Table:
    text, name = source.content, source.name
    assert isinstance(text, str)
    first = _find_first_row(text, columns, name, separator)
    located, grid = columns.locate(first.cells, name), Grid(text, first, name)
    sample, has_header = grid.sample(guesses.SAMPLE_ROWS), columns.is_header(first.cells)
    if not has_header and (has_header := guesses.is_header(first.cells, sample, [located[role] for role in PAIR])):
        log.info("%s: line %d is taken for a header, and left out.", name, first.place + 1)
    if has_header:
        sample = sample.filter(
            sample.to_series(located["user"]).ne_missing(first.cells[located["user"]])
        )  # its repeats
        sample.columns = distinct_names(first.cells)
    places = _with_times(located, sample, columns, name, time_format)
    for role in _IDS:
        if role in places:
            source.require_exact_ids(places[role])
    names = {role: first.cells[place] if has_header else f"column {place}" for role, place in places.items()}
    cells = grid.cells(places, has_header)
    if not has_header and (first.place or _may_be_header(cells)):
        start = f"line {first.place + 1}, with the user {cells['user'][0]!r} and the item {cells['item'][0]!r}"
        log.info("%s: the events start on %s. If that is a header, give its names for the columns.", name, start)
    return Table(name, cells, names, "time" not in located)


def _may_be_header(cells: pl.DataFrame) -> bool:
    """Among ids that are words, only this hints at it: no other row has the first one's user or item."""
    return all(not re.search(r"\d", ids[0] or "0") and (ids == ids[0]).sum() == 1 for ids in cells.select(PAIR))


def _with_times(
    places: dict[str, int], sample: pl.DataFrame, columns: Columns, source: str, time_format: str | None
) -> dict[str, int]:
    """Also a time column of an unusual name, and the clock that goes with a date."""
    header = sample.columns
    others = sample[:, [place for place in range(len(header)) if place not in _with_roles(places)]]
    usual = sample.to_series(places["time"]) if "time" in places else None
    is_clock = usual is not None and guesses.holds_clocks(usual)
    if not is_clock and not columns.may_guess:
        return places
    if usual is None:
        candidates, day = guesses.time_columns(others, time_format)
        if day is None and candidates:
            message = f"{source} is read without times, though they may be in {' or '.join(map(repr, candidates))}."
            warnings.warn(f"{message} Name them with --data.time_column.", LightrecWarning, stacklevel=2)
    elif is_clock or (columns.time is None and guesses.is_within_a_day(usual)):
        day = guesses.time_columns(others, None)[1]
        require(
            day or not is_clock,
            f"{source}: {usual.name!r} holds times of day alone. Name the dates with --data.time_column.",
        )
        if day and guesses.may_hold_clocks(usual):
            others = pl.DataFrame([usual])
        elif day:
            day = day if plain(day) in ("date", "day") else usual.name  # `account_date` is not the event's
            message = (
                f"{source}: {usual.name!r} holds neither dates nor clocks like 09:30, so the times are {day!r} alone."
            )
            warnings.warn(f"{message} Choose with --data.time_column.", LightrecWarning, stacklevel=2)
    else:
        day = usual.name
    if day is None:
        return places
    places = {**places, "time": header.index(day)}
    clocks = [of.name for of in others if guesses.is_clock_of(of.name, day) and guesses.may_hold_clocks(of)]
    has_clock = len(clocks) == 1 and guesses.holds_days(sample[day])
    return {**places, CLOCK: header.index(clocks[0])} if has_clock else places


def _with_roles(places: dict[str, int]) -> set[int]:
    return {place for role, place in places.items() if not role.startswith(OTHER)}


def _find_first_row(text: str, columns: Columns, source: str, separator: str | None) -> Line:
    """The first line that shows the wanted columns.

    Failing that, the first line as it splits best, so that the error can say what the file does have.
    """
    lines = delimited.first_lines(text, separator, otherwise=" ")
    found = [line for line in lines if columns.is_first_row(line.cells)]
    # A title may well hold the words "user" and "item", and it has two words for any positions.
    if not columns.by_position or 2 * sum(line.separator == " " for line in found) < len(found):
        found.sort(key=lambda line: line.separator == " ")
    if columns.by_position:  # edge lists often begin with comments
        found.sort(key=lambda line: line.cells[0].partition(" ")[0] == "#" and not Columns().is_first_row(line.cells))
    if (
        columns.by_position and found and found[0].separator != "\t"
    ):  # positions fit any separator, and cells may hold any but a tab
        fitting = [repr(line.separator) for line in found if line.place == found[0].place]
        require(len(fitting) == 1, f"{source}: the separator may be {' or '.join(fitting)}. Set --data.separator.")
    opening = (line for line in lines if line.place == lines[0].place)
    return found[0] if found else max(opening, key=lambda line: len(line.cells))
