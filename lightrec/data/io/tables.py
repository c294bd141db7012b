"""A log's file or frame as a table of the wanted columns."""

import io
import logging
import warnings
from dataclasses import dataclass

import polars as pl

from lightrec.data.io import delimited, guesses
from lightrec.data.io.cells import PAIR, as_text, require_room_for_rows, trimmed
from lightrec.data.io.columns import CLOCK, OTHER, Columns
from lightrec.data.io.delimited import Line
from lightrec.data.io.sources import Source, reading
from lightrec.errors import LightrecError, LightrecWarning, require

log = logging.getLogger(__name__)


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
        if isinstance(source.content, pl.LazyFrame):
            return _from_frame(source.content, columns, source.name, time_format)
        if format == "lists":
            require(not columns.others and columns.session is None, "Lists have no columns to name.")
            return _from_lists(source.content, source.name)
        return _from_text(source, columns, source.separator or separator, time_format)


def _from_frame(frame: pl.LazyFrame, columns: Columns, source: str, time_format: str | None) -> Table:
    header = frame.collect_schema().names()
    located = columns.locate(header, source)
    sample = frame.head(guesses.SAMPLE_ROWS).collect()
    places = _with_times(located, sample, columns, source, time_format)
    names = {role: header[place] for role, place in places.items()}
    require_room_for_rows(frame.select(pl.len()).collect().item(), names, source)
    chosen = frame.select(pl.selectors.by_name(set(names.values()))).collect()
    cells = pl.DataFrame({role: _typed(role, chosen[name], source) for role, name in names.items()})
    table = Table(source, trimmed(cells).with_row_index("line", offset=1), names, "time" not in located)
    for ids in (chosen[names[role]] for role in PAIR):
        if ids.dtype.is_float():
            exact_below = 2.0 ** (53 if ids.dtype == pl.Float64 else 24)
            if len(rounded := (ids.fill_nan(None).abs() >= exact_below).arg_true()):
                problem = f"{ids.name} holds floats, which round an id as long as {ids[rounded[0]]:.0f}."
                raise table.fault(rounded[0], f"{problem} Save the ids as text or as integers.")
    return table


def _typed(role: str, column: pl.Series, source: str) -> pl.Series:
    """Dates and exact weights keep their types. The rest follows the rules for a file's text."""
    dtype = column.dtype
    if role.startswith(OTHER):
        return column.cast(pl.String) if dtype in (pl.Categorical, pl.Enum) else column
    if role == "time" and dtype in (pl.Date, pl.Datetime):
        return column
    if role == "time" and dtype == pl.Float32 and (column.abs() >= 2**24).any():
        message = f"{source}: {column.name} holds float32, which has rounded times, so that close ones now tie."
        warnings.warn(f"{message} Save them as integers or dates.", LightrecWarning, stacklevel=2)
    if role == "weight" and (dtype in (pl.Boolean, pl.Float64) or dtype.is_integer()):
        return column.cast(pl.Float64).fill_nan(None)
    return as_text(column)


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
    places = located = columns.locate(first.cells, name)
    sample, has_header = delimited.sample(text, first, guesses.SAMPLE_ROWS), columns.is_header(first.cells)
    if not has_header and (has_header := guesses.is_header(first.cells, sample, [places[role] for role in PAIR])):
        log.info("%s: line %d is taken for a header, and left out.", name, first.place + 1)
    if has_header and len(set(first.cells)) == len(first.cells):
        sample.columns = first.cells
        places = _with_times(located, sample, columns, name, time_format)
    for role in PAIR:
        source.require_exact_ids(places[role])
    names = {role: first.cells[place] if has_header else f"column {place}" for role, place in places.items()}
    return Table(name, delimited.grid(text, first, has_header, places, name), names, "time" not in located)


def _with_times(
    places: dict[str, int], sample: pl.DataFrame, columns: Columns, source: str, time_format: str | None
) -> dict[str, int]:
    """Also a time column of an unusual name, and the clock that goes with a date."""
    header = sample.columns
    taken = [header[place] for role, place in places.items() if not role.startswith(OTHER)]
    others = sample.drop(taken)
    clocks = [
        name
        for name in others.columns
        if not others[name].dtype.is_nested() and guesses.holds_clocks(as_text(others[name]))
    ]
    if "time" in places and guesses.holds_clocks(as_text(sample.to_series(places["time"]))):
        clocks, places = [header[places["time"]]], {role: place for role, place in places.items() if role != "time"}
        day = guesses.time_columns(others, None)[1]
        require(day, f"{source}: {clocks[0]!r} holds times of day alone. Name the dates with --data.time_column.")
        places["time"] = header.index(str(day))
    elif not columns.may_guess:
        return places
    elif "time" not in places:
        candidates, likely = guesses.time_columns(others, time_format)
        if likely is None:
            if candidates:
                message = f"{source} is read without times, though they may be in {' or '.join(map(repr, candidates))}."
                warnings.warn(f"{message} Name them with --data.time_column.", LightrecWarning, stacklevel=2)
            return places
        places = {**places, "time": header.index(likely)}
    clocks = [name for name in clocks if guesses.is_clock_of(name, header[places["time"]])]
    days = as_text(sample.to_series(places["time"]))
    is_day = (
        days.str.contains(r"\d[./-]|[A-Za-z]").all()
        and not days.str.replace(r" 00:00:00(\.0+)?$", "").str.contains(":").any()
    )
    return {**places, CLOCK: header.index(clocks[0])} if len(clocks) == 1 and is_day else places


def _find_first_row(text: str, columns: Columns, source: str, separator: str | None) -> Line:
    """The first line that shows the wanted columns.

    Failing that, the first line as it splits best, so that the error can say what the file does have.
    """
    lines = delimited.first_lines(text, separator, otherwise=" ")
    found = [line for line in lines if columns.is_first_row(line.cells)]
    if not columns.by_position:  # a title may well hold the words "user" and "item"
        found.sort(key=lambda line: line.separator == " ")
    elif found and found[0].separator != "\t":  # positions fit any separator, and cells may hold any but a tab
        fitting = [repr(line.separator) for line in found if line.place == found[0].place]
        require(len(fitting) == 1, f"{source}: the separator may be {' or '.join(fitting)}. Set --data.separator.")
    opening = (line for line in lines if line.place == lines[0].place)
    return found[0] if found else max(opening, key=lambda line: len(line.cells))
