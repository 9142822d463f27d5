"""Closes connections whose client has fallen silent in the middle of a request, or no longer takes its reply."""

import time
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from gdserve.api.problems import problem_reply, with_status
from gdserve.errors import Problem

_PROBLEM = Problem("request_timeout", "The rest of the request did not arrive. Send it again.")
_BODY = bytes(problem_reply(with_status(_PROBLEM, 408)).body)
_REPLY = b"HTTP/1.1 408 Request Timeout\r\ncontent-type: application/problem+json\r\nconnection: close\r\n"


class Connection(HttpToolsProtocol):
    """uvicorn itself times only the pause between requests."""

    _is_receiving, _has_begun, _unsent = True, False, 0

    def connection_made(self, transport: Any) -> None:
        self._heard = time.monotonic()
        super().connection_made(transport)

    def on_message_begin(self) -> None:
        self._heard, self._is_receiving, self._has_begun = time.monotonic(), True, True
        super().on_message_begin()

    def on_body(self, body: bytes) -> None:
        self._heard = time.monotonic()
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._is_receiving = False
        super().on_message_complete()

    def close_if_silent(self, seconds: float) -> None:
        before, self._unsent = self._unsent, self.transport.get_write_buffer_size()
        is_awaited = (self._is_receiving and not self.flow.read_paused) or 0 < self._unsent == before
        if not is_awaited:
            self._heard = time.monotonic()
        elif time.monotonic() - self._heard > seconds:
            is_answered = self.cycle and self.cycle.scope is self.scope and self.cycle.response_started
            if self._has_begun and not is_answered and not self._unsent:
                self.transport.write(b"%bcontent-length: %d\r\n\r\n%b" % (_REPLY, len(_BODY), _BODY))
            self.transport.abort()
