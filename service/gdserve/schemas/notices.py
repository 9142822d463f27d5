from pydantic import BaseModel, Field


class Notice(BaseModel, frozen=True):
    """Something that the caller should know about a result, or the reason that there is none."""

    code: str = Field(description="Stable, for programs.")
    message: str = Field(description="The cause and what to do, for people.")
    column: str | None = Field(None, description="The column that is meant, where there is one.")
