"""A class's settings: those that the parser offers, and those that an instance was given."""

import inspect
from typing import Any, Self


class RecordsSettings:
    """Keeps its constructor's arguments, so that a checkpoint can rebuild a subclass with no help from its author."""

    _settings: dict[str, Any]

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        instance = super().__new__(cls)
        bound = inspect.signature(cls.__init__).bind_partial(instance, *args, **kwargs)
        bound.apply_defaults()
        settings = {}
        for name, value in list(bound.arguments.items())[1:]:
            form = bound.signature.parameters[name].kind
            if form is inspect.Parameter.VAR_KEYWORD:
                settings.update(value)
            elif form is not inspect.Parameter.VAR_POSITIONAL:
                settings[name] = value
        object.__setattr__(instance, "_settings", settings)
        return instance


def settings_of(owner: type, typed: bool = False) -> dict[str, Any]:
    """A class's settings and their defaults, those that it passes on to its parent included."""
    from jsonargparse import ArgumentParser  # a saved run has no use for it

    parser = ArgumentParser()
    names = parser.add_class_arguments(owner, fail_untyped=typed)
    defaults = parser.get_defaults()
    return {name: defaults.get(name) for name in names}
