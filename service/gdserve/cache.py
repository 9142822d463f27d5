import threading
from collections import OrderedDict


class BoundedCache[Value]:
    """Drops what was used least recently, once the sizes add up to more than `room`."""

    def __init__(self, room: int) -> None:
        self._room = room
        self._entries: OrderedDict[str, tuple[Value, int]] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: str) -> Value | None:
        with self._lock:
            if key not in self._entries:
                return None
            self._entries.move_to_end(key)
            return self._entries[key][0]

    def put(self, key: str, value: Value, size: int) -> None:
        self.drop(key)
        with self._lock:
            if key not in self._entries:
                self._entries[key] = value, size
                self._room -= size
            while self._room < 0:
                self._room += self._entries.popitem(last=False)[1][1]

    def drop(self, key: str) -> None:
        with self._lock:
            if key in self._entries:
                self._room += self._entries.pop(key)[1]
