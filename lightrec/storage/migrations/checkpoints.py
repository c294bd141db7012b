"""Checkpoints of earlier formats."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import torch

from lightrec.data.events import LABELS, Events

Contents = dict[str, Any]

# What format 2's combiner read, in its order, and whether each has half-lives.
_SIGNALS = {"ItemTrend": True, "HistoryLength": False, "RebuyRate": False, "OwnRecord": True}


def migrated_checkpoint(contents: Contents) -> Contents:
    """Return a checkpoint's contents in the present format."""
    while (version := contents["lightrec"]["format_version"]) in _TO_NEXT:
        contents = _TO_NEXT[version](contents)
        contents["lightrec"]["format_version"] = version + 1
    return contents


def _from_1(contents: Contents) -> Contents:
    """Turn each merged edge into one event without a time, in the part that it had."""
    old = contents["lightrec"]["dataset"]
    edges = {**old["edges"], "filtered": old["too_light"]}
    users, items = torch.cat([pairs.cpu() for pairs in edges.values()], dim=1).long()
    labels = torch.cat([torch.full((pairs.shape[1],), LABELS.index(label)) for label, pairs in edges.items()])
    weights = torch.zeros(len(labels), dtype=torch.float64)
    for part, values in old["weights"].items():
        weights[labels == LABELS.index(part)] = values.cpu().double()
    events = Events.of(len(old["users"]), users, items, labels, None, weights if old["weights"] else None)
    dataset = {name: old[name] for name in ("users", "items", "test_is_given", "layout")}
    dataset |= {"events": events.to_state(), "protocol": 1, "repeats": False, "half_life": None}
    return {**contents, "lightrec": {**contents["lightrec"], "unsaved_settings": [], "dataset": dataset}}


def _from_2(contents: Contents) -> Contents:
    """Move what was fitted out of the data set, what was chosen into `chosen`, and the combiner into a reranker."""
    old = contents["lightrec"]
    dataset = {"features": {}, "dropped": None, "types": {}, "others": None, **old["dataset"]}
    fallback = {
        "half_life": dataset.pop("trend_half_life", None),
        "attribute_ridge": dataset.pop("attribute_ridge", None),
    }
    parts = {"selector": None, "feature_encoder": None, "reranker": None, "signals": []} | _with_rerankers(old["parts"])
    if (outermost := parts["encoder"]["settings"]).get("reranker") and _is_blend(parts["encoder"]):
        parts |= {name: outermost.pop(name) for name in ("reranker", "signals")}
    for plugin in _descriptions(parts):
        if (plugin.get("package"), plugin.get("plugin")) == ("lightrec", "Adaptive"):
            plugin["settings"].pop("patience", None)
    sizes = {1 + len(blend["settings"]["others"]) for blend in _descriptions(parts) if _is_blend(blend)}
    entry = {"feedback": [], **old, "parts": parts, "dataset": dataset, "fallback": fallback, "metric": "recall@20"}
    return {**_with_states_changed(contents, lambda state: _with_chosen(state, sizes)), "lightrec": entry}


def _with_rerankers(value: Any) -> Any:
    """Give each described Blend that had a combiner the reranker and the signals that it consisted of."""
    if isinstance(value, list | tuple):
        return type(value)(map(_with_rerankers, value))
    if not isinstance(value, dict):
        return value
    value = {key: _with_rerankers(inner) for key, inner in value.items()}
    if _is_blend(value) and value["settings"].pop("combiner", False):
        value["settings"]["reranker"] = _built_in("reranker", "MLP")
        value["settings"]["signals"] = [_built_in("signal", name) for name in _SIGNALS]
    return value


def _with_chosen(state: dict[str, Any], blend_sizes: set[int]) -> dict[str, Any]:
    """Return a state dict in which each plugin's choices stand under its key `chosen`."""
    new: dict[str, Any] = {}
    for key, value in state.items():
        owner, _, name = key.rpartition(".")
        blend, _, holder = owner.rpartition(".")
        chosen: dict[str, dict[str, Any]] = {}
        if name != "_extra_state" and isinstance(value, int | float | None):  # a setting of a closed-form model
            chosen[owner] = {} if value is None or math.isnan(value) else {name: value}
        elif name == "_extra_state" and holder == "placement":
            chosen[blend] = {} if value is None else {"new_item_spacing": value}
        elif name == "_extra_state" and holder == "combiner":
            chosen = _of_combiner(value, "" if blend == "encoder" else f"{blend}.") if value else {}
        elif isinstance(value, list) and len(value) in blend_sizes and all(isinstance(of, float) for of in value):
            chosen[owner] = {"weights": value}
        else:
            new[key] = value
        for plugin in filter(chosen.get, chosen):
            new.setdefault(f"{plugin}.chosen", {}).update(chosen[plugin])
    return new


def _of_combiner(state: dict[str, torch.Tensor], prefix: str) -> dict[str, dict[str, Any]]:
    """Split the stacked networks into folds, and hand the half-lives to the signals."""
    shared = {name: state[name] for name in ("mean", "spread")}
    folds = [{name: state[name][fold] for name in ("hidden", "bias", "output", "linear")} | shared for fold in range(4)]
    spans = {"half_lives": state["half_lives"].tolist()}
    signals = {f"{prefix}signals.{place}": spans for place, decays in enumerate(_SIGNALS.values()) if decays}
    return {f"{prefix}reranker": {"folds": folds}, **signals}


def _with_states_changed(value: Any, change: Callable[[dict[str, Any]], dict[str, Any]]) -> Any:
    """Change every state dict of the module, of which a callback that averages weights may hold another."""
    if not isinstance(value, dict):
        return value
    if any(isinstance(key, str) and key.startswith("encoder.") for key in value):
        return change(value)
    return {key: _with_states_changed(inner, change) for key, inner in value.items()}


def _descriptions(value: Any) -> Iterator[dict[str, Any]]:
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ():
        yield from _descriptions(inner)
    if isinstance(value, dict):
        yield value


def _is_blend(value: dict[str, Any]) -> bool:
    return value.get("kind") == "encoder" and {"main", "others"} <= value["settings"].keys()


def _built_in(kind: str, name: str) -> dict[str, Any]:
    return {"plugin": name, "kind": kind, "package": "lightrec", "settings": {}}


_TO_NEXT: dict[int, Callable[[Contents], Contents]] = {1: _from_1, 2: _from_2}
