"""Sequences of many lengths, laid end to end."""

from collections.abc import Callable

import torch
from torch import Tensor

from lightrec.ops.eager import eager

_PLACES_PER_CALL = 384  # a call costs about as much as so many padded places


@eager
def map_sequences(causal: Callable[[Tensor], Tensor], vectors: Tensor, lengths: Tensor) -> Tensor:
    """Apply a causal function of (m, n, d) to sequences of these `lengths` (sequences): (places, d) to (places, d).

    Sequences of like length go together, so that little time is spent on padding. None may be empty.
    """
    starts = lengths.cumsum(0) - lengths
    longest_first, order = lengths.sort(descending=True, stable=True)
    outputs, places = [], []
    for group in order.split(_group_sizes(longest_first)):
        steps = torch.arange(int(lengths[group[0]]), device=lengths.device)
        padded = (starts[group, None] + steps.minimum(lengths[group, None] - 1)).flatten()
        is_real = (steps < lengths[group, None]).flatten().nonzero()[:, 0]
        output = causal(vectors.index_select(0, padded).unflatten(0, (len(group), -1)))
        outputs.append(output.flatten(0, 1).index_select(0, is_real))
        places.append(padded[is_real])
    return torch.cat(outputs).index_select(0, torch.cat(places).argsort())


def _group_sizes(longest_first: Tensor) -> list[int]:
    """A new group begins once the padding of the present one would cost more than another call."""
    sizes: list[int] = []
    width = padding = 0
    for length, count in zip(
        *(of.tolist() for of in longest_first.unique_consecutive(return_counts=True)), strict=True
    ):
        padding += (width - length) * count
        if not sizes or padding > _PLACES_PER_CALL:
            sizes.append(0)
            width, padding = length, 0
        sizes[-1] += count
    return sizes
