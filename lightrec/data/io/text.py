"""A file's text, of which no more than a piece is held if it is long."""

import codecs
import logging
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import IO

from lightrec.errors import LightrecError, require

log = logging.getLogger(__name__)

BYTES_PER_PIECE = 2**23


@dataclass(frozen=True)
class Text:
    """Text that is read in runs of whole lines.

    Attributes:
        start: All of the text, or the first piece of a long one.
    """

    start: str

    def pieces(self) -> Iterator[str]:
        yield self.start

    def count(self, character: str) -> int:
        """Count a line end, a quote or a backslash."""
        return self.start.count(character)


@dataclass(frozen=True)
class LongText(Text):
    """The text of a file that is opened again for each pass."""

    opened: Callable[[], IO[bytes]]
    name: str
    encoding: str | None

    def pieces(self) -> Iterator[str]:
        return (decoded(raw, self.name, self.encoding or "cp1252") for raw in self._raw())

    def count(self, character: str) -> int:
        return self._counts[character]

    @cached_property
    def _counts(self) -> Counter[str]:
        counts = Counter[str]()
        for raw in self._raw():
            counts.update({mark: raw.count(mark.encode()) for mark in '\n\r"\\' if mark.encode() in raw})
        return counts

    def _raw(self) -> Iterator[bytes]:
        with self.opened() as file:
            while raw := next_piece(file):
                yield raw


def next_piece(file: IO[bytes]) -> bytes:
    """Read some megabytes, and on to the end of that line."""
    return file.read(BYTES_PER_PIECE) + file.readline(BYTES_PER_PIECE)


def decoded(raw: bytes, name: str, encoding: str | None = None) -> str:
    """Decode bytes by their byte-order mark, as UTF-8, or else in the given encoding or Windows-1252."""
    from bs4 import UnicodeDammit  # slow to import

    try:
        other = codecs.lookup(encoding or "cp1252").name
    except LookupError:
        raise LightrecError(f"{encoding} is no encoding. Name one such as utf-8, cp1251 or shift_jis.") from None
    tried = [other] if other.startswith(("utf-16", "utf-32")) and b"\0" in raw[:4] else ["utf-8", other]
    result = UnicodeDammit(raw, user_encodings=tried)
    text, remedy = result.unicode_markup or "", "save it as UTF-8, or for a log, set --data.encoding."
    if not result.detector.markup:  # a byte-order mark at most
        return ""
    is_known = result.original_encoding in (*tried, result.detector.sniffed_encoding)
    require(
        is_known and not result.contains_replacement_characters and "\0" not in text[:4],
        f"{name} is not {' or '.join(tried)} text: {remedy}",
    )
    if result.original_encoding == "cp1252" and not encoding:  # nearly any bytes are valid in it
        log.info("%s is read as Windows-1252. If its letters come out wrong, %s", name, remedy)
    return text
