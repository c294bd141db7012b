"""What a plan needs to know about a log."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Profile:
    """The size and the kind of a log's training events. The defaults are those of a log that is not known yet.

    Attributes:
        events: The number of training events.
        edges: The number of distinct pairs among them.
        users: The number of users.
        items: The number of items.
        auxiliary_events: The number of training events that are evidence alone, such as views.
        is_ordered: Whether the events have times, or are split by their order.
        is_personal: Whether some users have several events, without which nothing links one item to another.
        is_of_sessions: Whether every visitor is new, and is known by the session so far.
        repeats: Whether having an item again counts.
        has_item_features: Whether an item table gave features.
        order_matters: Whether the order of a user's events clearly helps to predict the next, as a trial has measured.
        starts_trained: Whether the fit starts from the weights of an earlier run.
        earlier_dim: The width of that run's vectors, if it has any.
    """

    events: int = 0
    edges: int = 0
    users: int = 0
    items: int = 0
    auxiliary_events: int = 0
    is_ordered: bool = False
    is_personal: bool = True
    is_of_sessions: bool = False
    repeats: bool = False
    has_item_features: bool = False
    order_matters: bool = False
    starts_trained: bool = False
    earlier_dim: int | None = None
