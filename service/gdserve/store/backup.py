"""A consistent copy of a data folder, also while its server runs."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pyarrow as pa

from gdcore.errors import listed
from gdserve.errors import CannotStart, Conflict
from gdserve.store.checksums import verified
from gdserve.store.database import RECORDS_FILE


def back_up(data_dir: Path, destination: Path) -> None:
    """The records first, then the blobs that they name. Their file is named last, so a copy that has it is whole."""
    if not (data_dir / RECORDS_FILE).exists():
        raise CannotStart(f"{data_dir} holds no {RECORDS_FILE}. For PostgreSQL, see the operating guide.")
    if destination.exists() and any(destination.iterdir()):
        raise CannotStart(f"{destination} is not empty.")
    destination.mkdir(mode=0o700, parents=True, exist_ok=True)
    (destination / "blobs").mkdir()
    unfinished, missed = destination / f"{RECORDS_FILE}.unfinished", set[str]()
    while True:
        blobs = _copy_records(data_dir / RECORDS_FILE, unfinished)
        before, missed = missed, _copy_blobs(blobs, data_dir / "blobs", destination / "blobs")
        if missed <= before:  # any other may have been deleted meanwhile
            break
    if missed and missed == blobs:
        raise CannotStart(f"{data_dir / 'blobs' / min(missed)} is missing. Are the datasets under STORAGE_URL?")
    unfinished.rename(destination / RECORDS_FILE)
    if faulty := sorted(missed | {blob for blob in blobs - missed if _is_damaged(destination / "blobs" / blob)}):
        raise CannotStart(
            f"All else is saved, but in {data_dir / 'blobs'} these are missing or damaged: {listed(faulty)}."
        )


def _is_damaged(path: Path) -> bool:
    try:
        verified(pa.memory_map(str(path)).read_buffer())
    except Conflict:
        return True
    return False


def _copy_records(source: Path, target: Path) -> set[str]:
    with closing(sqlite3.connect(source, timeout=60)) as live, closing(sqlite3.connect(target)) as copy:
        live.backup(copy)
        return {blob for (blob,) in copy.execute("SELECT blob FROM dataset_parts")}


def _copy_blobs(blobs: set[str], source: Path, target: Path) -> set[str]:
    copied, missed = {path.name for path in target.iterdir()}, set()
    for blob in copied - blobs:
        (target / blob).unlink()
    for blob in blobs - copied:
        try:
            shutil.copyfile(source / blob, target / blob)
        except FileNotFoundError:
            missed.add(blob)
    return missed
