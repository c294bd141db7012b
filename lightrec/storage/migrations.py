"""Checkpoints of earlier formats, brought up to date in memory. The files stay as they are."""

from collections.abc import Callable
from typing import Any

from lightrec.data.events import Events

Section = dict[str, Any]


def migrated(section: Section) -> Section:
    """A checkpoint's `lightrec` entry, in the present format."""
    while (version := section["format_version"]) in _TO_NEXT:
        section = {**_TO_NEXT[version](section), "format_version": version + 1}
    return section


def _edges_to_events(section: Section) -> Section:
    """Version 1 kept merged edges, without times. Each becomes one event, in the part that it had."""
    old = section["dataset"]
    edges = {label: pairs.cpu() for label, pairs in {**old["edges"], "filtered": old["too_light"]}.items()}
    weights = {part: values.cpu() for part, values in old["weights"].items()}
    dataset = {name: old[name] for name in ("users", "items", "test_is_given", "layout")}
    rules = {"protocol": 1, "repeats": False, "half_life": None, "trend_half_life": None}
    events = Events.of_edges(len(old["users"]), edges, weights)
    return {**section, "unsaved_settings": [], "dataset": {**dataset, "events": events.to_state(), **rules}}


_TO_NEXT: dict[int, Callable[[Section], Section]] = {1: _edges_to_events}
