"""A W&B workspace for the keys that `WandbLog` writes."""

from typing import Any

import wandb_workspaces.reports.v2 as panels
import wandb_workspaces.workspaces as ws

from lightrec.tracking.wandb_log import SWEPT


def workspace(entity: str, project: str, k: int = 20) -> Any:
    """Built and checked without the server, which only its `save` needs."""
    recall, ndcg = f"recall@{k}", f"ndcg@{k}"
    best = panels.SummaryMetric(f"validation/{recall}")
    sections = {
        "Quality": [
            _lines(f"Validation {recall}", f"validation/{recall}"),
            _lines(f"Validation {ndcg}", f"validation/{ndcg}"),
            _lines("Training loss", "train/loss"),
            _lines("Learning rate", "optimizer/lr"),
            _lines("Gradient norm", "optimizer/gradient_norm"),
            _lines("Share of the catalogue in anyone's list", f"validation/coverage@{k}"),
            panels.BarPlot(
                title=f"Test {recall} beside the strongest baseline's",
                metrics=[f"test/{recall}", "strongest_baseline/value"],
            ),
            panels.BarPlot(
                title=f"Test {recall} of each baseline",
                metrics=[f"baselines/{name}/test/{recall}" for name in ("popular", "trending", "buy-again")],
            ),
            panels.WeavePanelSummaryTable(table_name="samples"),
        ],
        "Negatives": [
            _lines("The window over difficulty", "sampler/window_low", "sampler/window_high"),
            _lines("The adaptive factor of L2", "sampler/l2_scale"),
            _lines("Share of the positives that are trained on", "selector/share"),
            _lines("Mean hardness", "sampler/hardness"),
            _lines("Hardness", "sampler/hardness_histogram"),
            _lines("Share with no gradient", "sampler/no_gradient"),
            _lines("Share that are validation positives", "sampler/validation_positives"),
        ],
        "Speed": [
            _lines(f"Validation {recall} by training time", f"validation/{recall}", x="seconds"),
            _lines("Seconds per epoch", "speed/epoch_seconds"),
        ],
        "Sweeps": [
            panels.ParallelCoordinatesPlot(
                title="Settings and what they gave",
                columns=[*map(panels.ParallelCoordinatesPlotColumn, (*map(panels.Config, SWEPT), best))],
            ),
            panels.ParameterImportancePlot(with_respect_to=best.name),
            panels.ScatterPlot(title="Quality for the time", x=panels.SummaryMetric("seconds/train"), y=best),
        ],
    }
    return ws.Workspace(
        entity=entity,
        project=project,
        name="lightrec",
        sections=[ws.Section(name=name, panels=shown, is_open=True) for name, shown in sections.items()],
    )


def saved(new: Any) -> Any:
    """Save a workspace under one fixed address in its project, in place of any that was saved there before."""
    new._internal_name = "nw-lightrec-v"  # the library's only way to choose a view's address
    try:
        earlier = ws.Workspace.from_url(new.url)
    except ValueError:  # there is none
        return new.save()
    earlier.sections = new.sections
    return earlier.save()


def title_of(panel: Any) -> str:
    """Two kinds of panel take no title, and W&B heads them itself."""
    if isinstance(panel, panels.WeavePanelSummaryTable):
        return "A few users' lists"
    if isinstance(panel, panels.ParameterImportancePlot):
        return f"Which settings matter most to {panel.with_respect_to}"
    return panel.title


def _lines(title: str, *keys: str, x: str = "epoch") -> Any:
    return panels.LinePlot(title=title, x=x, y=list(keys))
