"""The process's worker threads. They start on first use, and sleep between jobs."""

import ctypes
import os
import threading
from ctypes import CFUNCTYPE, PYFUNCTYPE, c_int, c_int64, c_size_t, c_void_p, py_object
from typing import Any

from ...lowering.llvm.pool import MAILBOX_BYTES, Mailbox, emit_pool
from .jit import Code, host_cpu

MAX_THREADS = 256

_IMPORTS = ("sched_yield", "PyThread_acquire_lock", "PyThread_release_lock")
_Share = CFUNCTYPE(None, *[c_int64] * 6, py_object, py_object)


def _python_api(name: str, result: Any, *arguments: Any) -> Any:
    return PYFUNCTYPE(result, *arguments)((name, ctypes.pythonapi))


class _Pool:
    """Workers are bare threads that never enter Python, so they cannot hold up its exit."""

    def __init__(self) -> None:
        self.code = Code(emit_pool(), host_cpu(), _IMPORTS)
        self.share = _Share(self.code.address("share"))
        self.memory = ctypes.create_string_buffer((MAX_THREADS + 1) * MAILBOX_BYTES)
        self.mailboxes = (ctypes.addressof(self.memory) + MAILBOX_BYTES) & -MAILBOX_BYTES
        self.workers = 0
        # Workers use the code and the mailboxes until the process ends: never free them.
        _python_api("Py_IncRef", None, py_object)(self)

    def grow(self, workers: int) -> None:
        """Starts workers until there are that many, or the system refuses another."""
        new_lock = _python_api("PyThread_allocate_lock", c_void_p)
        acquire = _python_api("PyThread_acquire_lock", c_int, c_void_p, c_int)
        start = _python_api("PyThread_start_new_thread", ctypes.c_long, c_size_t, c_size_t)
        while self.workers < workers and (alarm := new_lock()):
            acquire(alarm, 0)
            address = self.mailboxes + self.workers * MAILBOX_BYTES
            mailbox = Mailbox(job=0, asleep=0, alarm=alarm, share=self.workers + 1)
            (c_int64 * len(mailbox)).from_address(address)[:] = mailbox
            if start(self.code.address("serve"), address) == -1:
                _python_api("PyThread_free_lock", None, c_void_p)(alarm)
                return
            self.workers += 1


_pool: _Pool | None = None
_growing = threading.Lock()


def share(
    threads: int, count: int, grain: int, work: int, record: int, source: object, dest: object
) -> None:
    """Calls `work(record, source, dest, first, last)` over `range(count)`, `grain` at a time."""
    threads = min(threads, MAX_THREADS)
    pool = _pool
    if pool is None or pool.workers < threads - 1:
        pool = _grown(threads - 1)
        threads = min(threads, pool.workers + 1)
    pool.share(pool.mailboxes, threads, count, grain, work, record, source, dest)


def _grown(workers: int) -> _Pool:
    global _pool
    with _growing:
        _pool = _pool or _Pool()
        _pool.grow(workers)
        return _pool


def _forget_workers() -> None:
    """A forked child has none of its parent's threads."""
    global _growing
    _growing = threading.Lock()
    if _pool is not None:
        _pool.workers = 0


os.register_at_fork(after_in_child=_forget_workers)
