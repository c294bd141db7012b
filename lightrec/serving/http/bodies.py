"""What the routes take and give, and the limits on it. The bodies follow from the fields of `ListRequest`."""

from datetime import datetime
from functools import partial
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictBool,
    StrictFloat,
    StrictInt,
    StrictStr,
    create_model,
    model_validator,
)

from lightrec.serving.request import AUDIENCE, HELP, OPTIONS, ListRequest

MOST_BYTES = 2**20

Text = Annotated[StrictStr, Field(max_length=10_000)]
Id = Annotated[StrictStr, Field(min_length=1, max_length=1000)] | StrictInt
Number = StrictInt | Annotated[StrictFloat, Field(allow_inf_nan=False)]
Value = Text | StrictBool | Number


def _of_at_most(keys: int, value: Any) -> Any:
    """Refuse an object of too many keys at once, since pydantic would first build an error for each."""
    if isinstance(value, dict) and len(value) > keys:
        raise ValueError(f"at most {keys} keys are taken")
    return value


def _keys(most: int) -> BeforeValidator:
    return BeforeValidator(partial(_of_at_most, most))


def _elements(most: int) -> Any:
    return Field(max_length=most, fail_fast=True)


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _has_few_keys(cls, value: Any) -> Any:
        return _of_at_most(32, value)


class Event(_Strict):
    item: Id
    time: datetime | None = Field(None, description="ISO 8601, or seconds or milliseconds since 1970")
    type: Text | StrictInt | None = Field(None, description="Such as view or cart. The default is the run's target")


# The types that the request's fields name.
Length = Annotated[StrictInt, Field(ge=1, le=1000)]
Ids = Annotated[list[Id], _elements(50_000)]
Few = Annotated[list[Id], _elements(1000)]
Values = Annotated[list[Value], _elements(10_000)]
Range = Annotated[dict[Literal["min", "max"], Number | Text], _keys(2)]
Filter = Annotated[dict[Text, Values | Range], _keys(32)]
Caps = Annotated[dict[Text, Annotated[StrictInt, Field(ge=1)]], _keys(4)]
History = Annotated[list[Id | Event], _elements(1000)]
Cells = Annotated[dict[Text, Value | Values | None], _keys(1000)]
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
