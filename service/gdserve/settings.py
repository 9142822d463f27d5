"""Each setting is a flag of `gdserve serve` or `gdserve worker`, and a GDSERVE_ variable."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from gdserve import limits


def _split(value: object) -> object:
    return [item.strip() for item in value.split(",") if item.strip()] if isinstance(value, str) else value


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="GDSERVE_", env_ignore_empty=True, hide_input_in_errors=True)

    data_dir: Path = Field(Path("gdserve-data"), description="The folder for records, data and scratch files.")
    host: str = Field("127.0.0.1", description="The address to listen on. Beyond loopback, API keys are required.")
    port: int = Field(8000, ge=0, le=65535, description="The port to listen on; 0 picks a free one.")
    api_keys: Annotated[list[SecretStr], NoDecode, BeforeValidator(_split)] = Field(
        [], description="Comma-separated keys, one of which callers send as Authorization: Bearer."
    )
    root_path: Annotated[str, AfterValidator(lambda path: path.rstrip("/"))] = Field(
        "", pattern=r"^(/[\w.~-]+)*/?$", description="The prefix, such as /ml, under which a proxy serves it."
    )
    request_timeout: float = Field(
        30, gt=0, description="Seconds that a request may wait for memory, and that its client may fall silent."
    )
    metrics_port: int | None = Field(None, ge=1, le=65535, description="A port on HOST that serves metrics, to anyone.")
    workers: int | None = Field(
        None, ge=0, le=1024, description="Jobs run at once in this process; 0 for an API alone. By default the cores."
    )
    keep_days: float | None = Field(
        None,
        gt=0,
        le=36_500,
        description="Deletes older jobs, datasets and models that no name or unfinished job needs.",
    )
    max_upload_bytes: int = Field(limits.UPLOAD_BYTES, ge=1, description="The largest upload, also once unpacked.")
    max_queued_jobs: int = Field(limits.QUEUED_JOBS, ge=1, description="How many jobs may wait.")
    memory_bytes: int | None = Field(
        None, ge=1, description="What jobs and uploads may hold at once. By default 60% of the machine or container."
    )
    webhook_hosts: Annotated[list[str], NoDecode, BeforeValidator(_split)] = Field(
        [], description="Comma-separated hosts, or host:port, to which webhooks may go."
    )
    webhook_secret: SecretStr | None = Field(None, description="Signs webhooks: whsec_ and then base64.")
    database_url: SecretStr | None = Field(None, description="PostgreSQL, in place of SQLite in the data folder.")
    storage_url: str | None = Field(None, description="s3://bucket/prefix or a shared folder, for the datasets.")
    cache_bytes: int = Field(16 * 2**30, ge=0, description="The most that is kept locally of datasets in S3.")
    dask_scheduler: str | None = Field(None, description="The address of a Dask scheduler, for large jobs.")
    dask_min_cells: int = Field(100_000_000, ge=0, description="Rows × columns × outputs from which a job uses Dask.")
    worker_timeout: float = Field(30, ge=1, description="Seconds until the jobs of a silent worker are taken over.")

    @property
    def job_slots(self) -> int:
        from gdcore.matrix.threads import core_count  # too slow to import for --help

        return max(2, core_count()) if self.workers is None else self.workers
