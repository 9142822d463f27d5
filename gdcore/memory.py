"""Work whose size shows only on the way says what it needs, so that a service can keep within its memory."""

from collections.abc import Callable

listeners: list[Callable[..., None]] = []


def will_need(purpose: str, size: int) -> None:
    """So many bytes in all for that purpose. A listener may raise, to stop the work."""
    for listener in listeners:
        listener(**{purpose: size})
