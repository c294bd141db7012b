"""The plan: the config that `default` stands for, given the log's profile and the user's settings."""

import math
import re
from collections.abc import Mapping
from functools import reduce
from typing import Any

from lightrec.data.profile import Profile
from lightrec.ranking.pools import LARGE_CATALOGUE
from lightrec.training.config.arguments import class_name
from lightrec.training.config.presets import preset

Config = dict[str, Any]

_DENSE = 50  # events per item
_EVENTS_PER_SECOND = 18_000  # of a whole fit's time, that two cores train a sequence encoder on
_LEAST_EPOCHS, _MOST_EPOCHS = 5, 50
_MOST_SEQUENCE_EVENTS = 5_000_000
_STEADY, _LARGE = 200_000, 500_000  # training edges. From the first, a fall in validation is no noise.
_MOST_TRAINED, _MOST_TRAINED_WITH_ORDER = 3_000_000, 150_000  # training edges, beyond which LightGCN does not pay
_HUGE_CATALOGUE, _HUGE_AUDIENCE = 250_000, 400_000
_MOST_SCORES, _SCORED_USERS = 2e9, 20_000  # users times items, beyond which the results are of so many users
_MOST_VALIDATION_SCORES, _SCORED_VALIDATION_USERS = 1e9, 5000  # the same for the validation edges alone
_FIXED_SECONDS, _SPARSE_EVENTS_PER_SECOND = 2, 600_000
# The keys that only a trained model reads. Several processes do not ask for one, since they divide the solving too.
_TRAINS = re.compile(
    r"model\.(?!reranker|signals|k\b|extra_metrics|encoder\.(others|weights|budget)).*|stopping\.patience"
    r"|data\.(batch_size|sampling)|trainer\.(?!devices|num_nodes|strategy|accelerator|enable_|logger).*"
)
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


def may_train_on_order(profile: Profile) -> bool:
    """Say whether a log is small enough for a sequence encoder, and so worth a trial of order."""
    return profile.events <= _MOST_SEQUENCE_EVENTS and not _is_huge(profile)


def least_seconds(events: int, refits: bool) -> float:
    """Estimate how long two cores take over the cheapest plan, once the log has been read."""
    return _FIXED_SECONDS + events * (1 + refits / 2) / _SPARSE_EVENTS_PER_SECOND


def _overlays(profile: Profile, settings: Mapping[str, Any]) -> list[Config]:
    """Choose the overlays for this log, and size their settings."""
    overlays = _for_huge(profile) if _is_huge(profile) else _for_its_kind(profile)
    if any(key.startswith("model.signals") for key in settings):  # which only a reranker reads
        overlays.append({"model": {"reranker": "lightrec.rerankers.MLP"}})
    overlays += _trained_part(profile, settings)
    if profile.earlier_dim:  # a log may have outgrown the earlier run's plan
        overlays.append(_of_blend(main={"init_args": {"dim": profile.earlier_dim}}))
    if (scores := profile.users * profile.items) > _MOST_SCORES:
        overlays.append({"data": {"scored_users": _SCORED_USERS}})
    elif scores > _MOST_VALIDATION_SCORES:
        overlays.append({"data": {"scored_users": {"validation": _SCORED_VALIDATION_USERS}}})
    if profile.auxiliary_events:
        overlays.append(preset("default/types"))
        overlays += [preset("default/walks")] if profile.users * profile.auxiliary_events <= _MOST_WALKED else []
    return [*overlays, preset("default/features")] if profile.has_item_features else overlays


def _is_huge(profile: Profile) -> bool:
    """Say whether scoring every item for every user would take too long."""
    return profile.items > _HUGE_CATALOGUE or (profile.items > LARGE_CATALOGUE and profile.users > _HUGE_AUDIENCE)


def _for_huge(profile: Profile) -> list[Config]:
    others = ["Trending", "SequentialRules"] if profile.is_ordered else ["Popular"]
    return [_of_blend(others=others + ["BuyAgain"] * profile.repeats, budget=None)]


def _for_its_kind(profile: Profile) -> list[Config]:
    if profile.is_of_sessions:
        return [preset("default/sessions")]
    if profile.is_ordered:
        return [preset("default/repeats" if profile.repeats else "default/times")]
    return [preset("default/static")] if profile.edges >= _LARGE else []


def _trained_part(profile: Profile, settings: Mapping[str, Any]) -> list[Config]:
    """Choose the blend's main model. On a large log it is a trained one only if that pays, or the user asks for it."""
    is_asked = profile.starts_trained or any(map(_TRAINS.fullmatch, settings))
    if profile.order_matters and (
        is_asked or _sequence_seconds(profile, settings) * _EVENTS_PER_SECOND > 2 * profile.events
    ):
        overlays = [preset("default/order"), {"trainer": {"max_epochs": _sequence_epochs(profile, settings)}}]
        return overlays + [preset("default/dense")] * (profile.events >= _DENSE * profile.items)
    if not is_asked and _is_huge(profile):
        return [preset("default/huge")]
    if not is_asked and profile.edges >= (_MOST_TRAINED_WITH_ORDER if profile.is_ordered else _MOST_TRAINED):
        return [preset("default/solved")]
    if profile.edges >= _LARGE:
        batch_size = min(math.ceil(profile.edges / _STEPS_PER_EPOCH), _LARGEST_BATCH)
        return [preset("default/large"), {"data": {"batch_size": batch_size}}]
    return [{"stopping": {"patience": 5}}] if profile.edges >= _STEADY else []


def _of_blend(**settings: Any) -> Config:
    return {"model": {"encoder": {"init_args": settings}}}


def _sequence_seconds(profile: Profile, settings: Mapping[str, Any]) -> float:
    if budget := settings.get("time_budget"):
        return budget / (4 if settings.get("refit") else 3)
    return max(120, 1.2 * math.sqrt(profile.events))


def _sequence_epochs(profile: Profile, settings: Mapping[str, Any]) -> int:
    """Give a larger log fewer epochs. Under a budget, give as many as let the learning rate fall in that time."""
    epochs = _EVENTS_PER_SECOND * _sequence_seconds(profile, settings) / profile.events
    return round(min(max(epochs, 1 if settings.get("time_budget") else _LEAST_EPOCHS), _MOST_EPOCHS))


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
