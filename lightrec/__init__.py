"""Graph recommenders on PyTorch Lightning.

The names in `__init__.pyi` are imported on first use, so that help need not wait for torch, nor a saved run for
Lightning.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
