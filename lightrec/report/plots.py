"""The report's plots, each as an image that a page can hold."""

import base64
import io

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from torch import Tensor

from lightrec.report.breakdowns import Breakdown

_MODEL, _BASELINE, _ACCENT = "#2563a8", "#9aa3ad", "#c8641b"
_MOST_POINTS = 400


def validation(curves: pl.DataFrame, metric: str, best_epoch: int, baseline: str, value: float) -> str:
    axes = _epochs(f"Validation {metric}")
    _curve(axes, curves, f"validation/{metric}", "model", _MODEL)
    axes.axhline(value, color=_BASELINE, linestyle="--", label=baseline)
    axes.axvline(best_epoch, color=_ACCENT, linestyle=":", label="the kept epoch")
    return _image(axes)


def loss(curves: pl.DataFrame) -> str:
    axes = _epochs("Training loss")
    _curve(axes, curves, "train/loss", None, _MODEL)
    return _image(axes)


def hardness(curves: pl.DataFrame) -> str:
    axes = _epochs("Easiest (0) to hardest (1)")
    if "sampler/window_low" in curves:
        window = curves["epoch"], curves["sampler/window_low"], curves["sampler/window_high"]
        axes.fill_between(*window, color=_MODEL, alpha=0.2, label="the curriculum's window")
    _curve(axes, curves, "sampler/hardness", "mean hardness", _MODEL)
    axes.axhline(0.5, color=_BASELINE, linestyle="--", label="uniform negatives")
    axes.set_ylim(-0.02, 1.02)
    return _image(axes)


def wasted_negatives(curves: pl.DataFrame) -> str:
    axes = _epochs("Share of the negatives")
    _curve(axes, curves, "sampler/no_gradient", "too easy to teach", _MODEL)
    _curve(axes, curves, "sampler/validation_positives", "really validation items", _ACCENT)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    return _image(axes)


def bars(breakdown: Breakdown, xlabel: str, ylabel: str) -> str:
    axes, places = _axes(xlabel, ylabel), np.arange(len(breakdown.labels))
    for (name, values), shift, colour in zip(breakdown.values.items(), (-0.2, 0.2), (_MODEL, _BASELINE), strict=True):
        axes.bar(places + shift, values, 0.4, color=colour, label=name)
    axes.set_xticks(places, [label.replace(" to ", "\nto ") for label in breakdown.labels])
    axes.set_ylim(bottom=0)
    return _image(axes)


def exposure(shares: dict[str, Tensor]) -> str:
    axes = _axes("Number of items, the most listed first", "Share of all list places")
    for (name, share), colour in zip(shares.items(), (_MODEL, _BASELINE), strict=True):
        counts = np.unique(np.geomspace(1, len(share), _MOST_POINTS).round().astype(int))
        axes.semilogx(counts, share[counts - 1], color=colour, label=name)
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.xaxis.set_minor_formatter("")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    return _image(axes)


def _axes(xlabel: str, ylabel: str) -> Axes:
    axes = Figure(figsize=(5, 3.3), layout="constrained").subplots()
    axes.set(xlabel=xlabel, ylabel=ylabel, axisbelow=True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", color="#e8ebee")
    return axes


def _epochs(ylabel: str) -> Axes:
    axes = _axes("Epoch", ylabel)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return axes


def _curve(axes: Axes, curves: pl.DataFrame, column: str, label: str | None, colour: str) -> None:
    if column in curves:
        points = curves.select("epoch", column).drop_nulls()
        axes.plot(points["epoch"], points[column], color=colour, label=label, marker="." if len(points) < 30 else None)


def _image(axes: Axes) -> str:
    if axes.get_legend_handles_labels()[0]:
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False, fontsize=9, columnspacing=1)
    image = io.BytesIO()
    assert isinstance(axes.figure, Figure)
    axes.figure.savefig(image, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()
