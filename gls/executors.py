"""Jobs on a user's executor or Dask client.

Jobs go out in batches, and the arrays that they share go apart from them: by reference to threads,
in one mapped file to processes, and as one dependency to Dask. A worker keeps nothing of its own
between batches, so no call can see or hold on to another's data.
"""

import mmap
import pickle
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
lazy import concurrent.futures
lazy import tempfile

from gls.exceptions import InputError, import_extra
from gls.threads import SERIAL, Threads

MOST_BATCHES = 256  # enough to balance a cluster, to move a progress bar and to stop soon
MOST_COPIES = 16  # the batches when each must carry the data
ALIGNMENT = 64  # a cache line

Work = Callable[[Any, Any, Threads], Any]
Batch = dict[int, Any]  # jobs, or their results, by index


def run_on(
    executor: Any, function: Work, shared: Any, jobs: Sequence[Any], done: Callable[[int], object]
) -> list[Any]:
    """Return `function(shared, job, SERIAL)` for each job, in order, calling `done(index)`.

    An error or Ctrl-C cancels the batches that have not started, and leaves the executor usable.
    """
    results: Batch = {}
    with closing(_route(executor)(executor, function, shared, dict(enumerate(jobs)))) as batches:
        for batch in batches:
            results |= batch
            for index in batch:
                done(index)
    return [results[index] for index in range(len(jobs))]


def _route(executor: Any) -> Callable[..., Any]:
    if isinstance(executor, concurrent.futures.ThreadPoolExecutor):
        return _on_threads
    if isinstance(executor, concurrent.futures.Executor):
        return _on_processes
    distributed = sys.modules.get("distributed")  # whoever has a client has imported it
    if distributed and isinstance(executor, distributed.Client) and not executor.asynchronous:
        return _on_dask
    raise InputError(
        "executor must be a concurrent.futures executor, such as ProcessPoolExecutor(), or a "
        f"synchronous Dask Client(cluster); got {executor!r}. For threads alone, use workers=."
    )


def _on_threads(executor: Any, function: Work, shared: Any, jobs: Batch) -> Iterator[Batch]:
    yield from _completed(executor, partial(_run, function, shared), _split(jobs, MOST_BATCHES))


def _on_processes(executor: Any, function: Work, shared: Any, jobs: Batch) -> Iterator[Batch]:
    parcel, arrays = _pack(function, shared, pickle.dumps)
    # Windows cannot delete a file that the batches still running after an error have mapped.
    with tempfile.TemporaryDirectory(prefix="gls-", ignore_cleanup_errors=True) as folder:
        path = Path(folder, "arrays")
        path.write_bytes(arrays)
        task = partial(parcel.run_mapped, str(path))
        with closing(_completed(executor, task, _split(jobs, MOST_BATCHES))) as batches:
            for batch in batches:
                for index in batch:
                    del jobs[index]
                yield batch
    # Any that remain went to other machines, which cannot see the file.
    yield from _completed(executor, partial(parcel.run, arrays), _split(jobs, MOST_COPIES))


def _on_dask(client: Any, function: Work, shared: Any, jobs: Batch) -> Iterator[Batch]:
    parcel, arrays = _pack(function, shared, import_extra("cloudpickle", "dask").dumps)
    # Scattered data dies with its workers. As a task, the scheduler can send it to new ones.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        data = client.submit(bytes, arrays, pure=False)
    futures = []
    try:
        batches = _split(jobs, MOST_BATCHES)
        futures = client.map(parcel.run, [data] * len(batches), batches, pure=False)
        for future in import_extra("distributed", "dask").as_completed(futures, loop=client.loop):
            yield future.result()
    finally:
        client.cancel([*futures, data])


def _completed(executor: Any, task: Callable[[Batch], Batch], batches: Iterable[Batch]) -> Any:
    futures = []
    try:
        for batch in batches:
            futures.append(executor.submit(task, batch))
        for future in concurrent.futures.as_completed(futures):
            yield future.result()
    finally:
        for future in futures:
            future.cancel()


def _split(jobs: Batch, most: int) -> list[Batch]:
    entries = list(jobs.items())
    return [dict(entries[first::most]) for first in range(min(most, len(entries)))]


def _run(function: Work, shared: Any, batch: Batch) -> Batch:
    return {index: function(shared, job, SERIAL) for index, job in batch.items()}


class _Parcel(NamedTuple):
    """A function and what its jobs share, pickled without the contents of their arrays."""

    outline: bytes
    spans: list[slice]  # where each array lies in the bytes that go apart

    def run(self, arrays: bytes | mmap.mmap, batch: Batch) -> Batch:
        """Return a batch's results. The arrays are read-only views, never copies."""
        memory = memoryview(arrays)
        try:
            function, shared = pickle.loads(self.outline, buffers=[memory[s] for s in self.spans])
        except (AttributeError, ImportError) as error:
            raise _unsendable(error) from error
        return _run(function, shared, batch)

    def run_mapped(self, path: str, batch: Batch) -> Batch:
        """Return a batch's results, or none if this worker cannot see the file of arrays."""
        try:
            with open(path, "rb") as file:
                arrays = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        except OSError:
            return {}
        return self.run(arrays, batch)


def _pack(function: Work, shared: Any, dumps: Callable[..., bytes]) -> tuple[_Parcel, bytes]:
    buffers: list[pickle.PickleBuffer] = []
    try:
        outline = dumps((function, shared), protocol=5, buffer_callback=buffers.append)
    except Exception as error:  # each thing that cannot be pickled raises its own kind
        raise _unsendable(error) from error
    parts: list[bytes | memoryview] = [bytes(ALIGNMENT)]  # an empty file cannot be mapped
    spans, start = [], ALIGNMENT
    for array in map(pickle.PickleBuffer.raw, buffers):
        padding = -len(array) % ALIGNMENT
        parts += [array, bytes(padding)]
        spans.append(slice(start, start + len(array)))
        start += len(array) + padding
    return _Parcel(outline, spans), b"".join(parts)


def _unsendable(error: Exception) -> InputError:
    return InputError(
        f"The model function cannot be sent to the executor's workers ({error}). Define it at the "
        "top level of a module that they can import, or use a ThreadPoolExecutor."
    )
