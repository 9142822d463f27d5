"""The data folder: who may use it, and this process's scratch space in it."""

import shutil
import tempfile
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from gdserve.errors import CannotStart


def _try_lock(path: Path) -> BaseFileLock | None:
    lock = FileLock(path, thread_local=False)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        return None
    return lock


class Folder:
    """The system releases its locks however the process ends."""

    def __init__(self, path: Path, exclusive: bool) -> None:
        try:
            path.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._lock = _try_lock(path / "lock") if exclusive else None
            if exclusive and not self._lock:
                raise CannotStart(f"Another gdserve is using {path}. Stop it, or choose another --data-dir.")
            self.scratch = self._claim_scratch(path.resolve() / "scratch")
        except OSError as error:
            raise CannotStart(f"The data folder {path} cannot be used: {error.strerror}.") from None
        tempfile.tempdir = str(self.scratch)  # the system's own is often small, or held in memory

    def _claim_scratch(self, root: Path) -> Path:
        root.mkdir(exist_ok=True)
        with FileLock(root / "lock"):
            for other in root.glob("*/"):
                if other.is_dir() and _try_lock(other / "lock"):  # its process is gone
                    shutil.rmtree(other, ignore_errors=True)
            own = Path(tempfile.mkdtemp(dir=root))
            self._scratch_lock = _try_lock(own / "lock")
        return own

    def clear_scratch(self) -> None:
        shutil.rmtree(self.scratch, ignore_errors=True)
