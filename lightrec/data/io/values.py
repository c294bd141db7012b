"""These names are in `types`."""

from lightrec.data.io.types import parse_times  # noqa: F401
