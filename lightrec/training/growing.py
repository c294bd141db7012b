"""Carrying learnt weights over to a graph with more users, items and edges, by fold-in and without a gradient step."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lightrec.data.graph import Graph
from lightrec.encoders.sequential.base import SequenceEncoder
from lightrec.errors import require
from lightrec.ops import SparseMatrix
from lightrec.plugin import Plugin
from lightrec.ranking.fold_in import LinearMap


@torch.no_grad()
def grown_weights(weights: dict[str, Any], modules: nn.Module, old: Graph, new: Graph) -> dict[str, Tensor]:
    """Return those of the `weights` that have a row for each user, item or node, as `modules` need them on `new`.

    The users and items of the `old` graph are the first of the new one's.
    """
    grown = {}
    for name, wanted in modules.state_dict().items():
        if not (torch.is_tensor(table := weights.get(name)) and table.dim()):
            continue
        owner, sizes = modules.get_submodule(name.rpartition(".")[0]), (len(table), len(wanted))
        sides = [side for side in ("nodes", "items", "users") if sizes == (_count(old, side), _count(new, side))]
        sides = [side for side in sides if side == "items" or not isinstance(owner, SequenceEncoder)]
        is_table = len(sides) == 1 and table.shape[1:] == wanted.shape[1:] and table.is_floating_point()
        # A layer's width may equal a count by chance.
        if is_table and (table.shape != wanted.shape or isinstance(owner, Plugin | nn.Embedding)):
            rows = _folded_in(table.reshape(len(table), -1).float(), sides[0], old, new)
            grown[name] = rows.view_as(wanted).to(table)
        require(
            name in grown or table.shape == wanted.shape,
            f"{type(owner).__name__} cannot take new users or items without training: {name} would grow from "
            f"{tuple(table.shape)} to {tuple(wanted.shape)}, which is no row for each. Fit a new run.",
        )
    return grown


def _count(graph: Graph, side: str) -> int:
    return getattr(graph, f"num_{side}")


def _folded_in(table: Tensor, side: str, old: Graph, new: Graph) -> Tensor:
    """Return the rows of the new graph's users, items or nodes, from those of the old one's.

    A regression gives each trained row back from its neighbours' rows. A new user or item gets its prediction, and a
    trained user's row moves as far as the prediction does.
    """
    edges, later = ({"users": of, "items": of.transposed()} for of in (old.weighted_matrix(), new.weighted_matrix()))
    rows = {"users": table[: old.num_users], "items": table[old.num_users :]} if side == "nodes" else {side: table}
    grown = []
    for own, other in (("users", "items"), ("items", "users")):
        if own not in rows:
            continue
        is_trained, is_known = edges[own].row_lengths() > 0, edges[other].row_lengths() > 0
        if (neighbours := rows.get(other)) is None:  # a side that has no rows takes the means of the other's
            neighbours = _summaries(edges[other], rows[own], is_trained)[:, : table.shape[1]]
        before, after = (_summaries(of[own], neighbours, is_known) for of in (edges, later))
        predict = LinearMap.fitted(before[is_trained], rows[own][is_trained])
        residuals = (rows[own] - predict(before)) * is_trained[:, None]
        folded = predict(after) + F.pad(residuals, (0, 0, 0, len(after) - len(before)))
        is_kept = (before == after[: len(before)]).all(1)
        if own == "items":  # one that no trained user has had must not look like an average one
            folded, is_kept = folded * (after[:, -1:] > 0), is_kept | is_trained
        folded[: len(before)][is_kept] = rows[own][is_kept]
        grown.append(folded)
    return torch.cat(grown)


def _summaries(edges: SparseMatrix, rows: Tensor, is_known: Tensor) -> Tensor:
    """Return each node's known neighbours' mean row, their sum over the count's root, and its log: (n, 2d + 1)."""
    counted = torch.cat([rows, torch.ones(len(rows), 1)], dim=1) * is_known[:, None]
    sums = edges.multiply(F.pad(counted, (0, 0, 0, edges.shape[1] - len(rows))))
    sums, counts = sums[:, :-1], sums[:, -1:]
    return torch.cat([sums / counts.clamp(min=1e-6), sums / counts.clamp(min=1e-6).sqrt(), counts.log1p()], dim=1)
