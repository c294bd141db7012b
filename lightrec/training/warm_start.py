"""Starting a fit from an earlier run, whose log may have had other users and items."""

import logging
from functools import cache

import polars as pl
import torch
from torch import Tensor, nn

from lightrec.data.dataset import Dataset
from lightrec.data.events import HELD_OUT, Events
from lightrec.data.graph import Graph
from lightrec.data.histories import Histories
from lightrec.data.ids import Ids
from lightrec.errors import counted, require, warn
from lightrec.ops.membership import EntrySet
from lightrec.parts import Parts
from lightrec.plugin import Plugin, registry
from lightrec.plugin.initialisation import discarded_weights

log = logging.getLogger(__name__)

_CARRIED_OVER = ("encoder", "scorer", "loss", "sampler", "selector")


def without_leaks(dataset: Dataset, earlier: Dataset) -> Dataset:
    """Move the held-out edges that the earlier run trained on into training, since they would be easy hits."""
    users, items = earlier.users.rows(dataset.users), earlier.items.rows(dataset.items)
    events = dataset.events
    pairs = events.pairs()
    earlier_pairs = torch.stack([users[pairs[0]], items[pairs[1]]])
    leaked = events.are(*HELD_OUT) & EntrySet(earlier.edges["train"]).contains(*earlier_pairs)
    if dataset.repeats:  # having the item once more is news
        leaked &= _were_trained_on(events.histories, earlier_pairs, earlier.events)
    else:  # a repeat of a training edge is no held-out edge
        leaked &= ~EntrySet(dataset.edges["train"]).contains(*pairs)
    if not leaked.any():
        return dataset
    count = counted(pairs[:, leaked].unique(dim=1).shape[1], "held-out edge")
    log.info("%s moved into training, since the earlier run trained on them.", count)
    moved = dataset.with_training(leaked)
    before, after = (side.edges["validation"].shape[1] for side in (dataset, moved))
    if 2 * after < before:
        was_refitted = not earlier.edges["validation"].numel()
        warn(
            f"The earlier run trained on most held-out edges, so only {after:,} of {before:,} are left to choose the "
            "epoch." + " If it was refitted, start from before that with --init-from RUN/best.ckpt." * was_refitted
        )
    return moved


@torch.no_grad()
def copy_weights(earlier: Parts, parts: Parts) -> None:
    """Copy the weights that both have: by id where they have a row for each node, user or item, and else whole."""
    old, new = earlier.encoder.graph, parts.encoder.graph
    sources, modules = dict(_trained(earlier).named_parameters()), _trained(parts)
    shared = {name: weight for name, weight in modules.named_parameters() if name in sources}
    names = f"{type(earlier.encoder).__name__} and {type(parts.encoder).__name__}"
    require(shared, f"--init-from needs weights to carry over, but {names} have none in common.")
    users = _earlier_rows(old.users.rows(new.users), old.user_degrees)
    items = _earlier_rows(old.items.rows(new.items), old.item_degrees)
    require((items >= 0).any(), "The run of --init-from knows none of this log's items. Check the item column.")
    nodes = torch.cat([users, torch.where(items >= 0, items + old.num_users, -1)])
    tables = {(old.num_users, new.num_users): users, (old.num_items, new.num_items): items}
    is_ambiguous = len(tables) == 1
    tables[old.num_nodes, new.num_nodes] = nodes
    grown = cache(lambda: _rows_with_one_more_user(parts))
    for name, weight in shared.items():
        source, owner = sources[name], modules.get_submodule(name.rpartition(".")[0])
        may_be_table = isinstance(owner, Plugin | nn.Embedding)  # a layer's width may equal a count by chance
        rows = tables.get((*source.shape[:1], *weight.shape[:1])) if may_be_table else None
        if rows is items and is_ambiguous and grown()[name] > len(weight):
            rows = users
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
    unknown = counted(int((users < 0).sum()), "user"), counted(int((items < 0).sum()), "item")
    log.info("Starting from the earlier run's weights; it had not trained on %s and %s.", *unknown)


def _were_trained_on(histories: Histories, pairs: Tensor, earlier: Events) -> Tensor:
    """Mark the very events that `earlier` trained on, given their `pairs` (2, events) in its rows: (events).

    A pair's events are told apart by their times, and then by their order.
    """
    have_times = histories.times is not None and earlier.histories.times is not None

    def keys(pairs: Tensor, times: Tensor | None) -> pl.Series:
        columns = torch.cat([pairs, times[None]]) if have_times and times is not None else pairs
        events = pl.DataFrame(columns.numpy(), orient="col")
        return events.with_columns(occurrence=pl.int_range(pl.len()).over(events.columns)).to_struct()

    trained = keys(earlier.pairs(), earlier.histories.times).filter(earlier.are("train").numpy())
    return torch.from_numpy(keys(pairs, histories.times).is_in(trained.implode()).to_numpy(writable=True))


def _trained(parts: Parts) -> nn.ModuleDict:
    """Return the parts whose weights carry over. A feature encoder's do not, since its terms may differ."""
    trained = parts.of_trainee().by_name()
    return nn.ModuleDict({name: trained[name] for name in _CARRIED_OVER if trained[name] is not None})


def _rows_with_one_more_user(parts: Parts) -> dict[str, int]:
    """Count each weight's rows on a graph with one more user, which tells a user's table from an item's."""
    graph = parts.encoder.graph
    with discarded_weights():
        twin = Parts(**registry.rebuild(registry.describe(dict(_trained(parts).items()))))
        twin.setup(Graph(graph.edges, Ids([*graph.users, ""]), graph.items, item_features=graph.item_features))
    return {name: len(weight) for name, weight in _trained(twin).named_parameters() if weight.dim()}


def _earlier_rows(rows: Tensor, degrees: Tensor) -> Tensor:
    """Return these rows, with -1 also for an id that had no training edges, and so learnt nothing."""
    return rows.where(degrees[rows] > 0, -1)


def _start_from_neighbours(table: Tensor, known: Tensor, graph: Graph) -> None:
    """Give each new node the mean row of its known neighbours, if it has any."""
    adjacency = graph.normalized_adjacency()
    to_known = adjacency.with_values(known[adjacency.columns].float())
    counts = to_known.multiply(table.new_ones(len(table), 1))
    filled = ~known & (counts[:, 0] > 0)
    table[filled] = (to_known.multiply(table) / counts)[filled]
