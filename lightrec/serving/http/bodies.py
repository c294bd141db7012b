"""What the routes take and give, and the limits on it. The bodies follow from the fields of `ListRequest`."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, StrictBool, StrictFloat, StrictInt, StrictStr, create_model

from lightrec.serving.request import AUDIENCE, HELP, OPTIONS, ListRequest

MOST_BYTES = 2**20

Text = Annotated[StrictStr, Field(max_length=10_000)]
Id = Annotated[StrictStr, Field(min_length=1, max_length=1000)] | StrictInt
Number = StrictInt | Annotated[StrictFloat, Field(allow_inf_nan=False)]
Value = Text | StrictBool | Number


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Event(_Strict):
    item: Id
    time: datetime | None = Field(None, description="ISO 8601, or seconds or milliseconds since 1970")
    type: Text | StrictInt | None = Field(None, description="Such as view or cart. The default is the run's target")


# The types that the request's fields name.
Length = Annotated[StrictInt, Field(ge=1, le=1000)]
Ids = Annotated[list[Id], Field(max_length=50_000)]
Few = Annotated[list[Id], Field(max_length=1000)]
Filter = Annotated[dict[Text, list[Value] | dict[Literal["min", "max"], Number]], Field(max_length=32)]
Caps = Annotated[dict[Text, Annotated[StrictInt, Field(ge=1)]], Field(max_length=4)]
History = Annotated[list[Id | Event], Field(max_length=1000)]
Cells = Annotated[dict[Text, Value | list[Value] | None], Field(max_length=1000)]
Time = datetime | None


def _body_of(command: str) -> Any:
    """Build a command's body. Its attributes have the request's names, and its JSON has the names for HTTP."""
    fields: dict[str, Any] = {}
    for name, option in OPTIONS[command].items():
        if option.http is not None:
            (alias, annotation), default = option.http, ... if option.is_required else getattr(ListRequest, name)
            fields[name] = annotation, Field(default, alias=alias, description=HELP.get(name))
    return create_model(command.title(), __base__=_Strict, __module__=__name__, **fields)


class Recommend(_body_of("recommend")):  # type: ignore[misc]
    """A request for one user's or visitor's list."""


class Similar(_body_of("similar")):  # type: ignore[misc]
    """A request for the items most like one item."""


class Rerank(_body_of("rerank")):  # type: ignore[misc]
    """A request to put a page's own candidates in one user's or visitor's order."""

    items: Ids = Field(description="The candidates, all of which come back")


class Audience(_body_of("audience")):  # type: ignore[misc]
    """A request for the users who are likeliest to take one item."""

    k: Annotated[StrictInt, Field(ge=1, le=50_000)] = AUDIENCE
    users: Ids | None = Field(None, description="Choose among these users alone")


class Item(BaseModel):
    item: str
    score: float | None
    source: str | None = None
    title: str | None = None
    because: str | None = None


class Prospect(BaseModel):
    user: str
    score: float


class _Answer(BaseModel):
    model: str = Field(description="The id of the model that answered")
    note: str | None = Field(None, description="About ids that the run does not know")


class Items(_Answer):
    items: list[Item]


class Users(_Answer):
    users: list[Prospect]
