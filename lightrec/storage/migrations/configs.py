"""Configs of earlier formats, and the arguments that searches of those formats hold."""

import json
import re
from collections.abc import Sequence
from typing import Any

# A stored config has a class path as it was typed, which may be through a private module that has since moved.
_MOVED = r"^lightrec\.encoders\.(ease|knn|popular|rp3beta|spectral|blend|closed_form\.\w+)(?=\.\w+$)"
_OUTERMOST_COMBINER = ("model.encoder.combiner", "model.encoder.init_args.combiner")
# Up to format 2, every row was a positive event of one kind and an order of its own, and nothing was chosen by the log.
_EARLIER_DATA = {"type_column": False, "all_positive": True, "order_column": False, "split": None, "repeats": False}
EARLIER_DEFAULTS = json.dumps({"data": _EARLIER_DATA, "refit": False})


def migrated_config(config: dict[str, Any]) -> dict[str, Any]:
    """Return a config in the present format. One that is already in it comes back as it is."""
    outermost: dict[str, Any] = {}

    def migrated(value: Any, path: str) -> Any:
        if isinstance(value, list):
            return [migrated(inner, f"{path}[].") for inner in value]
        if not isinstance(value, dict):
            return re.sub(_MOVED, "lightrec.encoders", value) if isinstance(value, str) else value
        if re.fullmatch(r"(lightrec\.[\w.]+\.)?Adaptive", str(value.get("class_path"))) and "init_args" in value:
            value = value | {"init_args": {key: of for key, of in value["init_args"].items() if key != "patience"}}
        new = {}
        for key, inner in value.items():
            if (whole := f"{path}{key}") in _OUTERMOST_COMBINER:
                outermost["model.reranker"] = _reranker(inner)
            elif key == "combiner" and value.keys() & {"main", "others"}:
                new["reranker"] = _reranker(inner)
            elif whole not in ("format_version", "data.protocol"):
                new[key] = migrated(inner, f"{whole}.")
        return new

    if config.get("format_version") in (1, 2):
        config = {"refit": False, **config, "data": _EARLIER_DATA | config.get("data", {})}
    return migrated(config, "") | outermost


def migrated_arguments(arguments: Sequence[str]) -> list[str]:
    """Return the arguments of `fit` that an earlier format stored, as they are spelt now."""
    text = "".join(f"\0{argument}" for argument in arguments)
    for old, new in {
        r"(\0(--config|-c)[=\0])curriculum": r"\1lightgcn-dns",
        r"\0--(data\.protocol|model\.sampler(\.init_args)?\.patience)[=\0]\d+": "",
        r"\0--model\.encoder(\.init_args)?\.combiner[=\0](?i:true|yes)": "\0--model.reranker=lightrec.rerankers.MLP",
        r"\0--model\.encoder(\.init_args)?\.combiner[=\0]\w+": "\0--model.reranker=null",
    }.items():
        text = re.sub(rf"{old}(?=\0|$)", new, text)
    return text.split("\0")[1:]


def _reranker(combiner: bool) -> str | None:
    return "lightrec.rerankers.MLP" if combiner else None
