"""Using saved runs."""

from lightrec.serving.comparison import compare
from lightrec.serving.run import Run, load

__all__ = ["Run", "compare", "load"]
