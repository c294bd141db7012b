"""Fitting the calibration of a reranked list on validation edges."""

from dataclasses import replace

import torch
from torch import Tensor

from lightrec.data.trends import half_lives
from lightrec.ops import SparseMatrix
from lightrec.ranking.calibration import Calibration, Evidence, activity_of
from lightrec.ranking.query import Query, chunk_size
from lightrec.ranking.reranked import RerankedRanker, log_shares, shortlist
from lightrec.ranking.validation import Validation
from lightrec.support.progress import tracked

_MOST_USERS = 2000  # of those who came, and again of those who did not
_DRAWS = 32  # of a user's hits, and again of all items, to stand for those off the shortlist
_LEAST_HITS = 20


def calibration_of(ranker: RerankedRanker, validation: Validation) -> Calibration | None:
    """Fit the probabilities of a ranker's items, on the users who had validation edges and on those who had none."""
    spans, generator = half_lives(validation.graph.histories)[::2], torch.Generator().manual_seed(0)
    chunks = []
    for everyone in filter(len, (validation.users, validation.absent)):
        sample = replace(validation, users=everyone).sample(_MOST_USERS)
        for users in tracked(sample.users.split(chunk_size(validation.graph))):
            query, held_out = replace(sample, users=users).query, validation.held_out.take_rows(users)
            *values, counts = _pairs(ranker, query, held_out, generator)
            chunks.append((activity_of(query, spans), *values, counts * len(everyone) / len(sample.users)))
    *evidence, is_hit, counts = map(torch.cat, zip(*chunks, strict=True))
    if (is_hit & (counts > 0))[:, : -2 * _DRAWS].sum() < _LEAST_HITS:
        return None
    cold_items = float(validation.held_out_counts.float().mean())
    return Calibration.fitted(Evidence(*evidence), is_hit, counts, spans, cold_items)


def _pairs(
    ranker: RerankedRanker, query: Query, held_out: SparseMatrix, generator: torch.Generator
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Describe each user's shortlist, and a sample of the other items.

    Returns the shares, the shortfalls, the hits, and how many pairs each stands for: all (m, n).
    """
    listed, size = shortlist(ranker.first_stage, ranker.signals, query, ranker.skipped), query.graph.num_items
    is_filled, is_hit = listed.items >= 0, held_out.dense().bool()
    shares = log_shares(ranker.predict(listed.features, query).masked_fill(~is_filled, -torch.inf))
    items = listed.items.where(is_filled, listed.items[:, :1]).clamp(min=0)
    is_off = query.constraints.mask_(torch.zeros_like(is_hit).float()).scatter_(1, items, -torch.inf) == 0
    is_off &= ~query.graph.new_items
    draws = torch.rand(len(query), _DRAWS, generator=generator).to(items.device)
    lengths, anything = held_out.row_lengths()[:, None], (draws * size).long().clamp(max=size - 1)
    places = held_out.offsets[:-1, None] + (draws * lengths).long()
    hits = torch.cat([held_out.columns.long(), items.new_zeros(1)])[places]
    counts = [is_filled, (is_off & is_hit).gather(1, hits) * lengths / _DRAWS]
    counts.append((is_off & ~is_hit).gather(1, anything) * size / _DRAWS)
    items = torch.cat([items, hits, anything], dim=1)
    shares = torch.cat([shares, shares.new_full((len(query), 2 * _DRAWS), -torch.inf)], dim=1)
    return shares, listed.shortfalls(items), is_hit.gather(1, items), torch.cat(counts, dim=1)
