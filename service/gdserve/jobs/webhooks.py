"""Tells a caller that a job has ended, as Standard Webhooks lays down."""

import ssl
from datetime import UTC, datetime
from functools import cache

import sqlalchemy as sa

from gdserve import telemetry
from gdserve.errors import CannotStart, Invalid, NotFound
from gdserve.jobs.catalog import Jobs
from gdserve.jobs.queue import Queue
from gdserve.json_output import json_bytes
from gdserve.settings import Settings
from gdserve.store.database import Database
from gdserve.store.tables import jobs

ATTEMPTS = 18  # the waits double from one second, and add up to a day and a half
TIMEOUT_SECONDS = 10


def check_secret(settings: Settings) -> None:
    if settings.webhook_secret:
        from standardwebhooks import Webhook

        try:
            Webhook(settings.webhook_secret.get_secret_value())
        except Exception:
            raise CannotStart("WEBHOOK_SECRET must be whsec_ and then base64: try `openssl rand -base64 32`.") from None


def check_webhook(url: str, settings: Settings) -> None:
    import httpx  # the parser that will send it, so that both see the same host

    try:
        parsed = httpx.URL(url)
        host, port = parsed.host, parsed.port or (443 if parsed.scheme == "https" else 80)
    except httpx.InvalidURL, ValueError:
        raise Invalid("invalid_option", "webhook_url is not a URL.") from None
    if parsed.scheme not in ("http", "https") or not 0 < port < 2**16:
        raise Invalid("invalid_option", "webhook_url must be an http:// or https:// URL.")
    spelt = f"[{host}]" if ":" in host else host
    if not {host, spelt, f"{spelt}:{port}"} & {allowed.lower() for allowed in settings.webhook_hosts}:
        raise Invalid("webhook_not_allowed", "The host of webhook_url is not in this server's WEBHOOK_HOSTS.")
    if not settings.webhook_secret:
        raise Invalid("webhook_not_allowed", "This server has no WEBHOOK_SECRET to sign webhooks with.")


@cache
def _trust() -> ssl.SSLContext:
    """It heeds SSL_CERT_FILE and SSL_CERT_DIR, which a client that ignores the proxy variables would not."""
    import httpx

    return httpx.create_ssl_context()


class Webhooks:
    def __init__(self, settings: Settings, database: Database, catalog: Jobs, queue: Queue) -> None:
        self._settings, self._database, self._jobs, self._queue = settings, database, catalog, queue

    def attempt(self, job_id: str, attempt: int) -> None:
        """Sends once. After a failure the next attempt waits in the queue, and so survives a restart."""
        try:
            outcome = "failed" if (cause := self._send(job_id)) else "delivered"
        except NotFound:
            outcome, cause = "job_deleted", None
        if outcome == "failed" and attempt + 1 < ATTEMPTS:
            with self._database.write() as connection:
                self._queue.add_webhook(connection, job_id, attempt + 1, delay=2**attempt)
        telemetry.WEBHOOKS.labels(outcome).inc()
        telemetry.log.info(
            "job_id=%s webhook=%s attempt=%d%s", job_id, outcome, attempt + 1, f" cause={cause}" * bool(cause)
        )

    def _send(self, job_id: str) -> str | None:
        """Gives the cause of a failure."""
        import httpx
        from standardwebhooks import Webhook

        with self._database.read() as connection:
            request = connection.scalar(sa.select(jobs.c.request).where(jobs.c.id == job_id))
        job, now = self._jobs.get(job_id), datetime.now(UTC)
        body = json_bytes(
            {"type": f"job.{job.status}", "timestamp": job.finished_at, "data": self._jobs.whole(job)}
        ).decode()
        try:
            check_webhook(request["webhook_url"], self._settings)  # the operator may have changed the list
            assert self._settings.webhook_secret
            message_id = f"msg_{job_id}"  # the same in every attempt, so that the receiver can tell a repeat
            headers = {
                "content-type": "application/json",
                "webhook-id": message_id,
                "webhook-timestamp": str(int(now.timestamp())),
                "webhook-signature": Webhook(self._settings.webhook_secret.get_secret_value()).sign(
                    message_id, now, body
                ),
            }
            sending = {"timeout": TIMEOUT_SECONDS, "follow_redirects": False, "trust_env": False, "verify": _trust()}
            with httpx.stream("POST", request["webhook_url"], content=body, headers=headers, **sending) as reply:  # type: ignore[arg-type]
                return None if reply.is_success else f"status_{reply.status_code}"
        except (httpx.HTTPError, Invalid) as error:
            return telemetry.cause_of(error)
