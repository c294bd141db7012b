"""These names are in `roles`."""

from lightrec.data.io.roles import PAIR  # noqa: F401
