"""Run jobs on every core, and take their results in order."""

import functools
import itertools
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, Self, overload

from fastbow._support.resources import default_threads

_JOBS_IN_FLIGHT = 2  # for each thread


def thread_count(threads: int | None) -> int:
    return default_threads() if threads is None else threads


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


Waiting = SimpleQueue[_Job | None]


@functools.cache
def _idle_helpers(process: int) -> list[SimpleQueue[Waiting]]:
    """Their inboxes, for each process, since threads do not survive `fork`."""
    return []


def _help(inbox: SimpleQueue[Waiting]) -> None:
    while waiting := inbox.get():
        while job := waiting.get():
            job.run()
        _idle_helpers(os.getpid()).append(inbox)


def _call_helper(waiting: Waiting) -> None:
    """`concurrent.futures` would refuse once the main thread has ended."""
    try:
        inbox = _idle_helpers(os.getpid()).pop()
    except IndexError:
        inbox = SimpleQueue()
        with suppress(RuntimeError):  # no more threads can start: the caller does the work
            threading.Thread(target=_help, args=[inbox], name="fastbow", daemon=True).start()
    inbox.put(waiting)


def run_in_order[Item, Result](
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

    waiting: Waiting = SimpleQueue()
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
                _call_helper(waiting)
            settle(_JOBS_IN_FLIGHT * count)
        settle(0)
    finally:
        with suppress(Empty):
            while True:
                waiting.get_nowait()
        for _ in range(count - 1):
            waiting.put(None)


class Lender[Item]:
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
    """A lock that is free in a forked child, where its holder does not exist, and in a copy."""

    def __init__(self) -> None:
        self._locks: dict[int, threading.Lock] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return ForkSafeLock, ()

    def __enter__(self) -> None:
        self._locks.setdefault(os.getpid(), threading.Lock()).acquire()

    def __exit__(self, *_: object) -> None:
        if lock := self._locks.get(os.getpid()):  # none, if this thread forked while it held it
            lock.release()


_being_computed: dict[tuple[int, int, str | None], threading.Lock] = {}


class lazy[Result](functools.cached_property[Result]):
    """A `cached_property` that threads compute once, with a lock that a fork cannot leave held."""

    @overload
    def __get__(self, instance: None, owner: Any = None) -> Self: ...
    @overload
    def __get__(self, instance: object, owner: Any = None) -> Result: ...
    def __get__(self, instance: Any, owner: Any = None) -> Any:
        if instance is None:
            return self
        key, values = (os.getpid(), id(instance), self.attrname), instance.__dict__
        with _being_computed.setdefault(key, threading.Lock()):
            try:
                if self.attrname not in values:
                    values[self.attrname] = self.func(instance)
            finally:
                _being_computed.pop(key, None)
        return values[self.attrname]
