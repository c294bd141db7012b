"""Using a saved run."""

from lightrec.serving.run import Run, load

__all__ = ["Run", "load"]
