"""Ordered parallel map over a stream: in this process, in a process pool or on a dask cluster."""

import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future
from itertools import batched, chain, islice
from typing import Any

from threadpoolctl import threadpool_limits

from genremap.core.errors import GenremapError, MissingExtraError
from genremap.core.process_setup import (
    SINGLE_THREAD_ENVIRONMENT,
    announce_compilation,
    configure_garbage_collector,
)

# Keeps workers busy while one slow item blocks the ordered output, and bounds memory.
_PENDING_ITEMS_PER_WORKER = 32
# Sending a task to a process costs almost a tenth of mapping a book. Batches grow from one item, so
# that a short run is still divided evenly.
_MAX_BATCH_SIZE = 8


def map_in_order[Item, Result](
    function: Callable[[Item], Result],
    items: Iterable[Item],
    on_crash: Callable[[Item], Result],
    jobs: int,
    scheduler: str | None = None,
) -> Generator[Result]:
    """Yield `function(item)` for each of `items`, in order.

    If an item repeatedly crashes its worker, `on_crash(item)` is yielded instead. `scheduler` is
    the address of a dask scheduler; without it, up to `jobs` local processes are used.
    """
    items = iter(items)
    first_items = list(islice(items, jobs))
    items = chain(first_items, items)
    if scheduler:
        yield from _map_on_cluster(function, items, on_crash, scheduler)
    elif len(first_items) > 1:
        yield from _map_in_process_pool(function, items, on_crash, len(first_items))
    else:
        with threadpool_limits(1):
            yield from map(function, items)


def _map_in_process_pool[Item, Result](
    function: Callable[[Item], Result],
    items: Iterator[Item],
    on_crash: Callable[[Item], Result],
    jobs: int,
) -> Iterator[Result]:
    from loky import ProcessPoolExecutor

    def create_pool() -> Any:
        return ProcessPoolExecutor(
            jobs,
            env=SINGLE_THREAD_ENVIRONMENT,
            initializer=_initialize_worker,
            initargs=(os.getpid(),),
        )

    announce_compilation()  # A worker's own notice would bypass the progress bar and the log.
    pool, max_pending_count = create_pool(), jobs * _PENDING_ITEMS_PER_WORKER
    pending_items: deque[Item] = deque()
    futures: deque[Future[list[Result]]] = deque()
    # A crash fails every pending item. These are retried serially to isolate the one that crashes.
    retry_count = submitted_count = completed_count = 0
    try:
        while True:
            pending_items.extend(islice(items, max_pending_count - len(pending_items)))
            if not pending_items:
                return
            batch_size = min(1 + completed_count // (jobs * _MAX_BATCH_SIZE), _MAX_BATCH_SIZE)
            unsubmitted_items = islice(pending_items, submitted_count, 1 if retry_count else None)
            try:
                for batch in batched(unsubmitted_items, batch_size, strict=False):
                    if (
                        futures
                        and len(batch) < batch_size
                        and len(pending_items) == max_pending_count
                    ):
                        break  # Later items will fill this batch.
                    futures.append(pool.submit(_map_batch, function, batch))
                    submitted_count += len(batch)
                results = futures.popleft().result()
                submitted_count -= len(results)
            except BrokenExecutor:
                pool.shutdown()
                pool = create_pool()
                futures.clear()
                submitted_count = 0
                if not retry_count:
                    retry_count = len(pending_items)
                    continue
                results = [on_crash(pending_items[0])]
            for result in results:
                pending_items.popleft()
                retry_count, completed_count = max(retry_count - 1, 0), completed_count + 1
                yield result
    finally:
        for future in futures:
            future.cancel()
        # kill_workers is faster, but crashes loky's manager thread if items are still queued.
        pool.shutdown(kill_workers=not pending_items)


def _map_batch[Item, Result](
    function: Callable[[Item], Result], batch: Iterable[Item]
) -> list[Result]:
    return list(map(function, batch))


def _initialize_worker(parent_pid: int) -> None:
    """Ignore SIGINT, which the parent handles, and exit when process `parent_pid` exits."""

    def exit_with_parent() -> None:
        while os.getppid() == parent_pid:
            time.sleep(1)
        os._exit(1)

    configure_garbage_collector()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":
        threading.Thread(target=exit_with_parent, daemon=True).start()


def _map_on_cluster[Item, Result](
    function: Callable[[Item], Result],
    items: Iterator[Item],
    on_crash: Callable[[Item], Result],
    address: str,
) -> Iterator[Result]:
    try:
        from distributed import Client, KilledWorker
    except ImportError as error:
        raise MissingExtraError("A dask scheduler", "cluster") from error
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise GenremapError(f"cannot connect to a dask scheduler at {address}: {error}") from error

    pending: deque[tuple[Item, Any]] = deque()
    thread_count, last_poll_time = 1, -float("inf")
    with client:
        while True:
            # The number of workers changes during a run under a batch scheduler.
            if time.monotonic() > last_poll_time + 5:
                thread_count, last_poll_time = (
                    max(sum(client.nthreads().values()), 1),
                    time.monotonic(),
                )
            for item in islice(
                items, max(thread_count * _PENDING_ITEMS_PER_WORKER - len(pending), 0)
            ):
                # The closure stops dask from traversing the item as a task graph.
                pending.append((item, client.submit(lambda item=item: function(item), pure=False)))
            if not pending:
                return
            item, future = pending.popleft()
            try:
                yield future.result()
            except KilledWorker:
                yield on_crash(item)
