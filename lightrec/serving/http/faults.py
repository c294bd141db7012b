"""What is wrong with a request's body, in the names of its own fields."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from fastapi.exceptions import RequestValidationError

_MOST_READ, _MOST_TOLD = 50, 5


def detail_of(error: RequestValidationError) -> str:
    """Describe a body's faults. FastAPI's own answer repeats the input, which need not be valid JSON."""
    problems = defaultdict[str, list[str]](list)
    for fault in error.errors()[:_MOST_READ]:
        if fault["type"] == "json_invalid":
            return f"body: not valid JSON. {fault['ctx']['error']}, at character {fault['loc'][1]}."
        problems[_field(fault, error.body)].append(fault["msg"])
    # A value that may have several types fails as each. The one that it came furthest in is the one that was meant.
    deepest = [name for name in problems if not any(other.startswith(f"{name}.") for other in problems)]
    told = (f"{name}: {', or '.join(dict.fromkeys(problems[name]))}." for name in deepest[:_MOST_TOLD])
    return " ".join(told).replace(", or Input should be", ", or").encode(errors="replace").decode()[:1000]


def _field(fault: Mapping[str, Any], value: Any) -> str:
    """Return the path of a fault's field in the body, without the types that pydantic tried on the way."""
    steps = []
    for step in fault["loc"][1:]:
        if (isinstance(value, dict) and step in value) or (isinstance(value, list) and isinstance(step, int)):
            steps.append(step)
            value = value[step]
    return ".".join(map(str, [*steps, fault["loc"][-1]] if fault["type"] == "missing" else steps)) or "body"
