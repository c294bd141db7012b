"""The settings that the parser offers."""

from typing import Any

from jsonargparse import ArgumentParser


def defaults_of(parser: ArgumentParser) -> dict[str, Any]:
    """Each key and its default."""
    return {action.dest: action.default for action in parser._actions if not action.dest.endswith(("help", "config"))}


def settings_of(owner: type, typed: bool = False) -> dict[str, Any]:
    """A class's settings and their defaults, those that it passes on to its parent included."""
    parser = ArgumentParser()
    parser.add_class_arguments(owner, fail_untyped=typed)
    return defaults_of(parser)
