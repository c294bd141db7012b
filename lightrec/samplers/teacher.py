"""A frozen model that tells a curriculum how hard a negative or a training edge is."""

from pathlib import Path

import torch

from lightrec.data.graph import Graph
from lightrec.errors import counted, require
from lightrec.models.base import Model
from lightrec.ops.membership import EntrySet
from lightrec.ranking.rankers import Ranker, popularity
from lightrec.storage import checkpoint


@torch.no_grad()
def teacher_ranker(teacher: Model | str | Path | None, graph: Graph) -> Ranker:
    """Return the ranker of a model without parameters, of a run that saw only edges of `graph`, or of popularity."""
    if teacher is None:
        return popularity(graph)
    if isinstance(teacher, Model):
        require(
            not list(teacher.parameters()),
            f"An untrained {teacher.display_name} cannot teach. Fit it first, and give its run as the teacher.",
        )
        return teacher.ranker_with()
    saved = checkpoint.restore(teacher)
    _refuse_other_edges(saved.dataset.graph, graph, teacher)
    saved.parts.modules().to(graph.edges.device)
    return saved.parts.ranker()


def _refuse_other_edges(taught: Graph, graph: Graph, run: str | Path) -> None:
    remedy = "Fit the teacher with this run's data settings."
    require(
        taught.users == graph.users and taught.items == graph.items,
        f"The teacher {run} has other users or items than this run. {remedy}",
    )
    foreign = int((~EntrySet(graph.edges.cpu()).contains(*taught.edges)).sum())
    require(
        not foreign,
        f"The teacher {run} was trained on {counted(foreign, 'edge')} that this run holds out or lacks, "
        f"which would leak into training. {remedy}",
    )
