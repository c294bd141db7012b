"""Held-out sessions. Each is a new visitor, who is known by the events so far, and whose last event is to be found."""

from dataclasses import replace

import torch
from torch import Tensor

from lightrec.data.events import HELD_OUT, Events, HeldOutPart
from lightrec.data.histories import Histories
from lightrec.ops.membership import EntrySet


def with_last_events_held_out(events: Events, repeats: bool) -> Events:
    """Leave only each held-out session's last event in its part, and not even that if it is a hidden repeat."""
    is_held_out, is_last = events.are(*HELD_OUT), _are_last(events)
    is_earlier = is_held_out & ~is_last
    if not repeats:
        pairs = events.pairs()
        is_earlier |= is_last & EntrySet(pairs[:, is_earlier]).contains(*pairs)
    return events.relabelled(is_earlier, "filtered")


def so_far(events: Events, others: Events | None, part: HeldOutPart, now: int | None) -> tuple[Histories, Histories]:
    """Return what came before the last target event of each session of a part: the target events, and the others.

    All the sessions are moved in time to end `now`, as a visitor's does when a list is asked for.
    """
    everything, is_last = events.histories, _are_last(events) & events.are(part)
    own, last = everything.filter(events.are(part) & ~is_last), everything.filter(is_last)
    assert last.times is not None and now is not None
    moments = last.times.new_full((len(last),), -(2**62)).index_put_((last.users,), last.times)
    rest = own.filter(torch.zeros_like(own.items, dtype=torch.bool)) if others is None else others.select(part)
    rest = rest.filter(_times(rest) < moments[rest.users])
    ends = torch.full_like(moments, -(2**62))
    for of in (own, rest):
        ends.scatter_reduce_(0, of.users, _times(of), "amax")
    own, rest = (replace(of, times=_times(of) - ends[of.users] + now) for of in (own, rest))
    return own, rest


def _are_last(events: Events) -> Tensor:
    """Mark each session's last held-out event, since a filter may have dropped later ones: (events)."""
    is_held_out = events.are(*HELD_OUT)
    return is_held_out.masked_scatter(is_held_out, events.histories.filter(is_held_out).steps_back == 0)


def _times(histories: Histories) -> Tensor:
    assert histories.times is not None
    return histories.times
