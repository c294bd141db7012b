"""These names are in `roles`."""

from lightrec.data.io.roles import USUAL_NAMES, Columns, place_of, words_of  # noqa: F401
