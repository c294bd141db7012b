"""Starting a fit from an earlier run, whose log may have had other users and items."""

import logging

import torch
from torch import Tensor, nn

from lightrec.data.dataset import HELD_OUT, Dataset
from lightrec.data.graph import Graph
from lightrec.errors import counted, require
from lightrec.ops.membership import EntrySet
from lightrec.parts import Parts
from lightrec.plugin import Plugin

log = logging.getLogger(__name__)


def without_leaks(dataset: Dataset, earlier: Dataset) -> Dataset:
    """Held-out edges that the earlier run trained on would be easy hits, so they become training edges."""
    users, items = earlier.users.rows(dataset.users.to_list()), earlier.items.rows(dataset.items.to_list())
    trained = EntrySet(earlier.edges["train"])
    leaked = {part: trained.contains(users[dataset.edges[part][0]], items[dataset.edges[part][1]]) for part in HELD_OUT}
    if count := sum(int(mask.sum()) for mask in leaked.values()):
        log.info("%s moved into training, since the earlier run trained on them.", counted(count, "held-out edge"))
    return dataset.with_training(leaked) if count else dataset


@torch.no_grad()
def copy_weights(earlier: Parts, parts: Parts) -> None:
    """Copy the weights that both have: by id where they have a row for each node, user or item, and else whole."""
    old, new = earlier.encoder.graph, parts.encoder.graph
    sources = dict(earlier.modules().named_parameters())
    shared = {name: weight for name, weight in parts.modules().named_parameters() if name in sources}
    names = f"{type(earlier.encoder).__name__} and {type(parts.encoder).__name__}"
    require(shared, f"--init-from needs weights to carry over, but {names} have none in common.")
    users = _earlier_rows(old.users.rows(new.users.to_list()), old.user_degrees)
    items = _earlier_rows(old.items.rows(new.items.to_list()), old.item_degrees)
    require((items >= 0).any(), "The run of --init-from knows none of this log's items. Check the item column.")
    nodes = torch.cat([users, torch.where(items >= 0, items + old.num_users, -1)])
    tables = {(old.num_users, new.num_users): users, (old.num_items, new.num_items): items}
    tables[old.num_nodes, new.num_nodes] = nodes
    for name, weight in shared.items():
        source, owner = sources[name], parts.modules().get_submodule(name.rpartition(".")[0])
        may_be_table = isinstance(owner, Plugin | nn.Embedding)  # a layer's width may equal a count by chance
        rows = tables.get((*source.shape[:1], *weight.shape[:1])) if may_be_table else None
        require(
            source.shape == weight.shape if rows is None else source.shape[1:] == weight.shape[1:],
            f"{name} is {tuple(source.shape)} in the run of --init-from, but {tuple(weight.shape)} here. "
            "Use that run's model settings, as --config RUN/config.yaml does.",
        )
        if rows is None:
            weight.copy_(source)
        else:
            weight[rows >= 0] = source[rows[rows >= 0]]
        if rows is nodes:
            _start_from_neighbours(weight.view(len(weight), -1), nodes >= 0, new)
    newcomers = counted(int((users < 0).sum()), "user"), counted(int((items < 0).sum()), "item")
    log.info("Starting from the earlier run's weights; it had not trained on %s and %s.", *newcomers)


def _earlier_rows(rows: Tensor, degrees: Tensor) -> Tensor:
    """-1 also for an id that had no training edges, and so learnt nothing."""
    return rows.where(degrees[rows] > 0, -1)


def _start_from_neighbours(table: Tensor, known: Tensor, graph: Graph) -> None:
    """Give each new node the mean row of its known neighbours, if it has any."""
    adjacency = graph.normalized_adjacency()
    to_known = adjacency.with_values(known[adjacency.columns].float())
    counts = to_known.multiply(table.new_ones(len(table), 1))
    filled = ~known & (counts[:, 0] > 0)
    table[filled] = (to_known.multiply(table) / counts)[filled]
