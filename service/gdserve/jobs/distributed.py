"""One job on many machines: the passes of a large design run on Dask workers.

Each block gives the same sums wherever it is read, and they are added in the same order. So the weights do not
depend on the cluster, and where it fails, this process simply goes on alone.
"""

import io
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from typing import IO, Any

import numpy as np

from gdcore.kernels.types import Block
from gdcore.matrix.blocks import cut, new_block, take
from gdcore.matrix.design import Design
from gdcore.matrix.threads import check_interrupts, computing
from gdserve import telemetry
from gdserve.errors import CannotStart
from gdserve.settings import Settings
from gdserve.store.blobs import Blobs, open_store

SHARD_BLOCKS = 4  # a task is then worth its overhead
PATIENCE_SECONDS = 10  # with a cluster that has no workers


class _ClusterFailed(Exception):
    pass


def check_dask(settings: Settings) -> None:
    from importlib.util import find_spec

    if settings.dask_scheduler and not find_spec("distributed"):
        raise CannotStart('DASK_SCHEDULER needs Dask. In a checkout of gdserve: pip install ".[dask]"')


def _write_shard(shard: Block, file: IO[bytes]) -> None:
    for array in shard:
        np.lib.format.write_array(file, array, allow_pickle=False)


def load_shard(url: str, key: str, size: int) -> list[Block]:
    """On a Dask worker, which has its own credentials. Being a task, it is run again if that worker is lost."""
    file = io.BytesIO(open_store(url).get(key).bytes())
    return cut(new_block(*(np.load(file) for _ in Block._fields)), size)


def run_on_shard(blocks: list[Block], work: Callable[[Block], Any]) -> list[Any]:
    with computing():
        return [work(block) for block in blocks]


def _call(function: Callable[..., Any], args: Any, kwargs: Any, block: Block) -> Any:
    return function(block, *args, **kwargs)


class DistributedDesign(Design):
    def __init__(self, design: Design, client: Any, shards: list[Any], job_id: str) -> None:
        super().__init__(design.layout, design.whole, design.classes)
        self._client, self._shards, self._job_id = client, shards, job_id

    def map(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Iterator[Any]:
        if self._shards:
            try:
                return iter(self._map_on_cluster(partial(_call, function, args, kwargs)))
            except _ClusterFailed as failure:
                telemetry.log.warning("job_id=%s dask=failed cause=%s", self._job_id, failure)
                self._shards = []
        return super().map(function, *args, **kwargs)

    def _map_on_cluster(self, work: Callable[[Block], Any]) -> list[Any]:
        tasks = _asking(lambda: self._client.map(run_on_shard, self._shards, work=work, pure=False))
        for task in tasks:
            self._wait_for(task)
        return [result for results in _asking(lambda: self._client.gather(tasks)) for result in results]

    def _wait_for(self, task: Any) -> None:
        """In short waits, so that the job can still report and be cancelled."""
        last_hope = time.monotonic()
        while not task.done():
            check_interrupts()
            try:
                task.exception(timeout=0.2)
            except TimeoutError:
                if _asking(self._client.nthreads):
                    last_hope = time.monotonic()
                elif time.monotonic() - last_hope > PATIENCE_SECONDS:
                    raise _ClusterFailed("no_workers") from None
            except Exception as error:
                raise _ClusterFailed(type(error).__name__) from None


def _asking(question: Callable[[], Any]) -> Any:
    try:
        return question()
    except Exception as error:
        raise _ClusterFailed(type(error).__name__) from None


def distribute(settings: Settings, blobs: Blobs, job_id: str, cleanup: ExitStack, design: Design) -> Design:
    """The design on the cluster, if there is one and the design gains by it. `cleanup` takes it off again."""
    if not settings.dask_scheduler or design.rows * design.columns * design.outputs < settings.dask_min_cells:
        return design
    from distributed import Client

    try:
        client: Any = _asking(lambda: Client(settings.dask_scheduler, timeout=3, set_as_default=False))
    except _ClusterFailed as failure:
        telemetry.log.warning("job_id=%s dask=failed cause=%s", job_id, failure)
        return design
    size, keys = design.block_size, []
    for start in range(0, design.rows, size * SHARD_BLOCKS):
        shard = take(design.whole, np.arange(start, min(start + size * SHARD_BLOCKS, design.rows)))
        with blobs.provisional(partial(_write_shard, shard)) as key:
            cleanup.callback(blobs.discard, key)
            keys.append(key)
        check_interrupts()
    cleanup.callback(client.close, timeout=2)
    telemetry.log.info("job_id=%s dask=spread shards=%d", job_id, len(keys))
    return DistributedDesign(design, client, [client.submit(load_shard, blobs.url, key, size) for key in keys], job_id)
