"""The plan: the config that `default` stands for, given the log's profile and the user's settings."""

import math
from collections.abc import Mapping
from functools import reduce
from typing import Any

from lightrec.data.profile import Profile
from lightrec.training.config.arguments import class_name
from lightrec.training.config.presets import preset

Config = dict[str, Any]

_DENSE = 50  # events per item
_EVENTS_PER_SECOND = 18_000  # of a whole fit's time, that two cores train a sequence encoder on
_LEAST_EPOCHS, _MOST_EPOCHS = 5, 50
_MEDIUM, _LARGE = 500_000, 900_000  # training edges
_MOST_WALKED = 2e11  # users times auxiliary events, since each user's walks cross the whole graph
_STEPS_PER_EPOCH, _LARGEST_BATCH = 45, 2**17


def plan(profile: Profile, settings: Mapping[str, Any]) -> Config:
    """Return the config that the user's settings are laid over. It depends on nothing but its arguments.

    Args:
        settings: What the user has set, by dotted key, with each plugin as its class name.
    """
    if not (profile.is_personal or profile.has_item_features):
        return {"model": {"encoder": "Trending" if profile.is_ordered else "Popular"}}
    config = reduce(_merged, [preset("default"), *_overlays(profile, settings)])
    return _without_replaced_parts(config, settings)


def _overlays(profile: Profile, settings: Mapping[str, Any]) -> list[Config]:
    """Choose the overlays for this log, and size their settings."""
    overlays = []
    if profile.is_of_sessions:
        overlays.append(preset("default/sessions"))
    elif profile.is_ordered:
        overlays.append(preset("default/repeats" if profile.repeats else "default/times"))
    elif any(key.startswith("model.signals") for key in settings):  # which only a reranker reads
        overlays.append({"model": {"reranker": "lightrec.rerankers.MLP"}})
    if profile.order_matters:
        overlays += [preset("default/order"), {"trainer": {"max_epochs": _sequence_epochs(profile, settings)}}]
        overlays += [preset("default/dense")] if profile.events >= _DENSE * profile.items else []
    elif profile.edges >= _LARGE:
        batch_size = min(math.ceil(profile.edges / _STEPS_PER_EPOCH), _LARGEST_BATCH)
        overlays += [preset("default/large"), {"data": {"batch_size": batch_size}}]
    elif profile.edges >= _MEDIUM:
        overlays.append(preset("default/medium"))
    if profile.auxiliary_events:
        overlays.append(preset("default/types"))
        overlays += [preset("default/walks")] if profile.users * profile.auxiliary_events <= _MOST_WALKED else []
    return [*overlays, preset("default/features")] if profile.has_item_features else overlays


def _sequence_epochs(profile: Profile, settings: Mapping[str, Any]) -> int:
    """Give a larger log fewer epochs. Under a budget, give as many as let the learning rate fall in that time."""
    seconds = max(120, 1.2 * math.sqrt(profile.events))
    if budget := settings.get("time_budget"):
        seconds = budget / (2 if settings.get("refit") else 1)
    return round(min(max(_EVENTS_PER_SECOND * seconds / profile.events, _LEAST_EPOCHS), _MOST_EPOCHS))


def _merged(config: Config, overlay: Config) -> Config:
    """Lay one config over another. A key that ends in + appends to a list, and another class replaces a plugin."""
    merged = dict(config)
    for key, value in overlay.items():
        old = merged.get(key.removesuffix("+"))
        if key.endswith("+"):
            merged[key[:-1]] = [*(old or ()), *value]
        elif isinstance(old, dict) and isinstance(value, dict) and class_name(value) in ("", class_name(old)):
            merged[key] = _merged(old, value)
        else:
            merged[key] = value
    return merged


def _without_replaced_parts(config: Config, settings: Mapping[str, Any], prefix: str = "") -> Config:
    """Drop each plugin that the user replaces by another, which would inherit its settings of like names."""
    kept = {}
    for name, value in config.items():
        key = prefix.removesuffix(".") if name == "init_args" else f"{prefix}{name}"
        if not isinstance(value, dict):
            kept[name] = value
        elif not class_name(value) or class_name(settings.get(key) or {}) in ("", class_name(value)):
            kept[name] = _without_replaced_parts(value, settings, f"{key}.")
    return kept
