"""What the routes take and give, and the limits on it."""

from datetime import datetime
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, StrictBool, StrictFloat, StrictInt, StrictStr

MOST_BYTES, LARGEST_K, MOST_EVENTS, MOST_LISTED, _MOST_COLUMNS = 2**20, 1000, 1000, 50_000, 32

Text = Annotated[StrictStr, Field(max_length=10_000)]
Id = Annotated[StrictStr, Field(min_length=1, max_length=1000)] | StrictInt
Number = StrictInt | Annotated[StrictFloat, Field(allow_inf_nan=False)]
Value = Text | StrictBool | Number


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Event(_Strict):
    item: Id
    time: datetime | None = Field(None, description="ISO 8601, or seconds or milliseconds since 1970")


class _WithRules(_Strict):
    k: StrictInt = Field(10, ge=1, le=LARGEST_K)
    only: list[Id] | None = Field(None, max_length=MOST_LISTED, description="List nothing else")
    exclude: list[Id] | None = Field(None, max_length=MOST_LISTED, description="Never list these")
    filter: dict[Text, list[Value]] = Field(
        {}, max_length=_MOST_COLUMNS, description="By catalogue column, the values allowed"
    )
    max_per: dict[Text, Annotated[StrictInt, Field(ge=1)]] = Field({}, max_length=4, description="By catalogue column")


class Recommend(_WithRules):
    user: Id | None = None
    history: list[Id | Event] = Field(
        [], max_length=MOST_EVENTS, description="Oldest first; it joins what the run knows"
    )
    attributes: dict[Text, Value | list[Value] | None] = Field({}, max_length=1000, description="As in the user table")
    as_of: datetime | None = None
    explain: StrictBool = False


class Similar(_WithRules):
    item: Id


class Item(BaseModel):
    item: str
    score: float
    source: str | None = None
    title: str | None = None
    because: str | None = None


class Items(BaseModel):
    items: list[Item]
    model: str = Field(description="The id of the model that answered")
    note: str | None = Field(None, description="About ids that the run does not know")
