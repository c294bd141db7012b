"""What all plugin kinds share: the base class, the registry and settings."""

from lightrec.plugin.base import Default, Plugin, Progress

__all__ = ["Default", "Plugin", "Progress"]
