"""Turns LLVM IR into machine code. This is the only module that touches llvmlite."""

import ctypes
import os
import threading
from collections.abc import Iterable
from functools import cache
from importlib import import_module
from typing import Any

from ...planner.host.cpu import Cpu
from .system import cache_sizes

# llvmlite has no type information.
_llvm: Any = import_module("llvmlite.binding")

# Held across a fork, so that the child never finds LLVM halfway through a compilation.
_lock = threading.RLock()
os.register_at_fork(
    before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
)


@cache
def host_cpu() -> Cpu:
    with _lock:
        try:
            found: dict[str, bool] = _llvm.get_host_cpu_features()
        except RuntimeError:  # LLVM cannot tell on every system; the baseline always works.
            found = {}
        features = frozenset(name for name, present in found.items() if present)
        name = _llvm.get_host_cpu_name()
        # The name alone would bring back features that a virtual machine hides.
        hidden = frozenset(f"-{name}" for name in found.keys() - features)
        return Cpu.of(_llvm.get_process_triple(), name, features | hidden, cache_sizes())


class Code:
    """Machine code, which stays in memory as long as this object does.

    `imports` are the C functions of the process that it calls.
    """

    def __init__(self, ir: str, cpu: Cpu, imports: Iterable[str] = ()) -> None:
        with _lock:
            for name in imports:
                _llvm.add_symbol(name, ctypes.cast(ctypes.pythonapi[name], ctypes.c_void_p).value)
            _llvm.initialize_native_target()
            _llvm.initialize_native_asmprinter()
            self._engine = _llvm.create_mcjit_compiler(_parse(ir, cpu), _target_machine(cpu))
            self._engine.finalize_object()

    def address(self, function: str) -> int:
        with _lock:
            return self._engine.get_function_address(function)


def assembly(ir: str, cpu: Cpu) -> str:
    """What `ir` compiles to for any CPU that LLVM knows."""
    with _lock:
        _llvm.initialize_all_targets()
        _llvm.initialize_all_asmprinters()
        return _target_machine(cpu).emit_assembly(_parse(ir, cpu))


def _parse(ir: str, cpu: Cpu) -> Any:
    module = _llvm.parse_assembly(ir)
    module.triple = cpu.triple
    module.verify()
    return module


def _target_machine(cpu: Cpu) -> Any:
    flags = sorted(name if name.startswith("-") else f"+{name}" for name in cpu.features)
    target = _llvm.Target.from_triple(cpu.triple)
    return target.create_target_machine(cpu=cpu.name, features=",".join(flags), opt=2, jit=True)
