from datetime import datetime

from pydantic import Field

from gdserve import limits
from gdserve.schemas.common import Page, Reply


class Holder(Reply):
    model_id: str = Field(description="A model that had the name. It may have been deleted since.")
    since: datetime = Field(description="When the name came to it.")
    rolled_back: bool = Field(description="Whether a rollback took the name from it.")


class Name(Reply):
    """What callers can use in place of a model's id."""

    name: str = Field(description="The name itself.")
    model_id: str = Field(description="The model that it points at.")
    history: list[Holder] = Field(description=f"Newest first, from that model on; up to {limits.NAME_HISTORY}.")


class NamePage(Page[Name]):
    pass
