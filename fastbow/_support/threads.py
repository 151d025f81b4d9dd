"""Run jobs on every core, and take their results in order."""

import functools
import itertools
import os
import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, ClassVar, Generic, TypeVar

from fastbow._support.limits import MAX_THREADS

Item = TypeVar("Item")
Result = TypeVar("Result")

_JOBS_IN_FLIGHT = 3  # for each thread


def thread_count(threads: int | None) -> int:
    """`threads`, or the number of cores that this process may use."""
    if threads is not None:
        return threads
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool for each process, since threads do not survive `fork`."""
    return ThreadPoolExecutor(MAX_THREADS, thread_name_prefix="fastbow")


class _Job:
    """A lighter `Future`, which the waiting thread may also run."""

    def __init__(self, work: Callable[[Any], Any], item: Any) -> None:
        self._work, self._item = work, item
        self._error: Exception | None = None
        self.unfinished = threading.Lock()
        self.unfinished.acquire()

    def run(self) -> None:
        try:
            self._result = self._work(self._item)
        except Exception as error:
            self._error = error
        finally:
            del self._work, self._item  # the helper holds the job until its next
            self.unfinished.release()

    def result(self) -> Any:
        with self.unfinished:
            if self._error:
                raise self._error
            return self._result


def _help(waiting: SimpleQueue[_Job | None]) -> None:
    while job := waiting.get():
        job.run()


def run_in_order(
    work: Callable[[Item], Result],
    items: Iterable[Item],
    consume: Callable[[Result], object],
    threads: int | None,
) -> None:
    """Call `consume(work(item))` for each item, with only `work` on other threads.

    The calling thread works too, and is the only one to touch `items`, which it reads a few ahead.
    """
    items = iter(items)
    first = list(itertools.islice(items, 2))
    count = thread_count(threads) if len(first) > 1 else 1
    items = itertools.chain(first, items)
    if count == 1:
        for item in items:
            consume(work(item))
        return

    waiting: SimpleQueue[_Job | None] = SimpleQueue()
    jobs: deque[_Job] = deque()

    def settle(until: int) -> None:
        while len(jobs) > until or (jobs and not jobs[0].unfinished.locked()):
            with suppress(Empty):
                while jobs[0].unfinished.locked() and (job := waiting.get_nowait()):
                    job.run()
            consume(jobs.popleft().result())

    try:
        for number, item in enumerate(items):
            jobs.append(_Job(work, item))
            waiting.put(jobs[-1])
            if number < count - 1:
                _pool(os.getpid()).submit(_help, waiting)
            settle(_JOBS_IN_FLIGHT * count)
        settle(0)
    finally:
        with suppress(Empty):
            while True:
                waiting.get_nowait()
        for _ in range(count - 1):
            waiting.put(None)


class Lender(Generic[Item]):
    """Objects that serve one thread at a time, made as they are needed."""

    def __init__(self, make: Callable[[], Item]) -> None:
        self._make = make
        self.idle: list[Item] = []
        self.give_back = self.idle.append

    def take(self) -> Item:
        try:
            return self.idle.pop()
        except IndexError:
            return self._make()


class ForkSafeLock:
    """A lock that is free in a forked child, where the thread that held it does not exist."""

    _all: ClassVar[weakref.WeakSet["ForkSafeLock"]] = weakref.WeakSet()

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._all.add(self)

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    @classmethod
    def renew_all(cls) -> None:
        for each in cls._all:
            each._lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=ForkSafeLock.renew_all)
