"""These names are in `open`."""

from lightrec.data.io.open import decoded, reading  # noqa: F401
