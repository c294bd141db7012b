"""How lightrec tells users what went wrong."""

import difflib
import traceback
import warnings
from collections.abc import Iterable


class LightrecError(Exception):
    """A fault that the user can mend. The message names the cause and the remedy."""


class LightrecWarning(UserWarning):
    """Something that the user should know about, though the work goes on."""


def is_from_plugin(error: BaseException) -> bool:
    """Say whether an error other than a refusal passed through an outside plugin, whose author needs its traceback."""
    if isinstance(error, LightrecError):
        return False
    return (error.__cause__ is not None and is_from_plugin(error.__cause__)) or any(
        hasattr(type(frame.f_locals.get("self")), "has_own_parts")  # as every plugin's class has
        and frame.f_globals.get("__name__", "").partition(".")[0] not in ("lightrec", "torch")
        for frame, _ in traceback.walk_tb(error.__traceback__)
    )


def suggest(name: str, known: Iterable[str], shown: Iterable[str] | None = None) -> str:
    """Return the end of a message about an unknown name: its closest match, and the choices or those `shown`."""
    by_lower_case = {choice.lower(): choice for choice in sorted(known)}
    close = difflib.get_close_matches(name.lower(), by_lower_case, n=1)
    hint = f"Did you mean {by_lower_case[close[0]]}? " if close else ""
    return f"{hint}Choices: {', '.join(sorted(shown or by_lower_case.values()))}."


def require(condition: object, message: str) -> None:
    """Refuse a setting, with `message`, unless `condition` holds."""
    if not condition:
        raise LightrecError(message)


def warn(message: str) -> None:
    """Tell the user of something that they should know, and carry on."""
    warnings.warn(message, LightrecWarning, stacklevel=3)


def counted(number: int, noun: str) -> str:
    """Spell a count of things, as in `1 row` or `2,048 rows`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
