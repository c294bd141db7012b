"""The types of a log's events, such as views and purchases, and the role of each."""

import re
from collections.abc import Mapping
from typing import Literal, Self

import torch
from torch import Tensor

from lightrec.data.histories import Histories
from lightrec.errors import require, suggest

Role = Literal["target", "auxiliary", "negative", "ignored"]

# The steps of a funnel, from first to last, each with the words that a type of that step is known by.
_WORDS = {
    "shown": r"impressions?|shown|displayed|exposure|exposed",
    "view": r"(page|product|item|detail)?view(s|ed)?(item|content)?|i?pv|click(s|ed)?|clk|browse|detail|visit"
    r"|look|read",
    "like": r"fav(ou?rite[ds]?|s)?|(addto)?wish(list)?|like[ds]?|collect|saved?|bookmark(ed)?|shared?|star"
    r"|rated?|review",
    "cart": r"(add(ed)?(to)?)?(cart|basket|bag)s?|atc",
    "checkout": r"(begin|initiate)?checkout(?!_complete)|add_to_order|payment_info|shipping_info",
    "purchase": r"buy|bought|purchase[ds]?|order(s|ed|completed?|placed)?|checkout_?completed?|transactions?|paid|sale"
    r"|conversion|book(ed|ing)",
    "withdrawn": r"remove[ds]?(from\w+)?|un(fav\w*|like[ds]?)|skip(ped)?|declined|cancell?ed_order"
    r"|fail(ed|ure)?|rejected|not?_(?!interest)\w+",
    "rejected": r"refund(s|ed)?|return(s|ed)?(?!_visit)|dislike[ds]?|cancel(l?ed|lation)?|thumbs_?down|not_?interested"
    r"|low_rating",
}
STEPS = tuple(_WORDS)
NEGATIVE_STEPS = ("shown", "withdrawn", "rejected")
# Of several words in one name, the first of these counts: `remove_from_cart` and `view_cart` are no cart additions.
_PRECEDENCE = ("withdrawn", "rejected", "shown", "view", "checkout", "cart", "like", "purchase")


def step_of(name: str) -> str | None:
    """Return the step of the funnel that a type's name stands for, if it is a usual name.

    >>> step_of("Product Viewed"), step_of("addToCart"), step_of("remove_from_cart"), step_of("7")
    ('view', 'cart', 'withdrawn', None)
    """
    words = "_".join(re.findall(r"[^\W_]+", name.lower()))
    return next((step for step in _PRECEDENCE if re.search(rf"(^|_)({_WORDS[step]})(_|$)", words)), None)


class EventTypes(tuple[str, ...]):
    """The names of a log's types, in the funnel's order. An event's type is stored as its place here.

    A log without types has none, and all its events are targets.

    Attributes:
        targets: The types to predict. Only these events are positives and hits, and count as had.
        auxiliary: The types that are evidence, such as views.
        negative: The types that speak against an item, such as returns.
    """

    def __new__(cls, roles: Mapping[str, Role] | None = None) -> Self:
        return super().__new__(cls, roles or ())

    def __init__(self, roles: Mapping[str, Role] | None = None) -> None:
        self.roles = dict(roles or {})
        self.targets, self.auxiliary, self.negative = (
            tuple(name for name in self if self.roles[name] == role) for role in ("target", "auxiliary", "negative")
        )

    @property
    def rejections(self) -> tuple[str, ...]:
        """The negative types that also undo a target event, as a return does and a removal from the cart does not."""
        return tuple(name for name in self.negative if step_of(name) not in ("shown", "withdrawn"))

    @property
    def withdrawals(self) -> tuple[str, ...]:
        """The negative types that hide an item until the user next shows an interest in it."""
        return tuple(name for name in self.negative if step_of(name) == "withdrawn")

    def marks(self, events: Histories, *names: str) -> Tensor:
        """Mark the events that have one of these types: (events). Events without types are of the first target."""
        if events.types is None:
            return torch.full_like(events.items, not self or self.targets[0] in names, dtype=torch.bool)
        return torch.tensor([name in names for name in self], device=events.items.device)[events.types.long()]

    def of(self, events: Histories, *names: str) -> Histories:
        """Return the same users with their events of these types."""
        return events.filter(self.marks(events, *names))

    def role_of(self, name: str | None) -> tuple[int | None, Role]:
        """Return the place, if any, and the role of a later event's type. An event without a type is a target."""
        if name is None:
            return self.index(self.targets[0]) if self else None, "target"
        step = step_of(name := name.strip().lower())
        if alike := [name] if name in self else [of for of in self if step and step_of(of) == step]:
            return self.index(alike[0]), self.roles[alike[0]]
        if step in NEGATIVE_STEPS:
            return None, "ignored" if step == "shown" else "negative"
        if step == "purchase" or not (step or self.auxiliary):
            return self.role_of(None)
        require(step, f"The run knows no event type {name[:80]!r}. {suggest(name, self)}")
        require(
            self.auxiliary,
            f"The log had no types such as {name[:80]!r}, so that event would count as had. Leave out such events, or "
            "their types.",
        )
        return self.role_of(self.auxiliary[0 if step == "view" else -1])

    def rejected(self, activity: Histories, withdrawn: bool = True) -> Histories:
        """Return the items that each user has turned down and not come back to, from their events of all types.

        An item that was only shown is not among them, since every click follows an impression.
        """
        negative = (*self.rejections, *(self.withdrawals if withdrawn else ()))
        size = int(activity.items.max()) + 1 if len(activity.items) else 1
        is_negative, keys = self.marks(activity, *negative), activity.users * size + activity.items
        kept = torch.isin(keys, keys[is_negative])
        events, (pairs, owners) = activity.filter(kept), keys[kept].unique(return_inverse=True)
        # Of equal times, or without times, the later step of the funnel counts as the later event.
        order = (0 if events.times is None else events.times * len(self)) + torch.as_tensor(events.types).long()

        def latest(*names: str) -> Tensor:
            marked, never = self.marks(events, *names), torch.iinfo(torch.int64).min
            return torch.full_like(pairs, never).scatter_reduce_(0, owners[marked], order[marked], "amax")

        is_rejected = latest(*self.rejections) > latest(*self.targets)  # which a later view does not undo
        pairs = pairs[is_rejected | (latest(*negative) > latest(*self.targets, *self.auxiliary))]
        return Histories.of_events(len(activity), pairs // size, pairs % size)
