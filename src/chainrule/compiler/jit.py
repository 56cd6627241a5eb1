"""LLVM text to machine code."""

from __future__ import annotations

import ctypes
import os
from functools import cache
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from .target import TARGET_VARIABLE, Target, can_run

LLVM_VERSION = llvmlite.__version__, llvm.llvm_version_info

# ctypes releases the interpreter's lock for the length of each call.
_ENTRY = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64)

# A fork waits for any call into LLVM to end. The child would find the lock held, by no thread.
if hasattr(os, "register_at_fork"):
    _lock = llvm.ffi.lib._lock
    os.register_at_fork(
        before=_lock.__enter__, after_in_parent=_lock.__exit__, after_in_child=_lock.__exit__
    )


class MachineCode:
    """``run(arguments, thread)``. The code is freed with this object."""

    def __init__(self, object_file: bytes, target: Target) -> None:
        if not can_run(target):
            raise RuntimeError(f"{TARGET_VARIABLE} asks for instructions that this processor lacks")
        # Only the finished code is kept: the engine starts from an empty module.
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine(target))
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(object_file))
        self._engine.finalize_object()
        self.address: int = self._engine.get_function_address("run")
        self.run = _ENTRY(self.address)


def assemble(text: str, target: Target, as_text: bool = False) -> bytes:
    """An object file, or its assembly listing, for any target: it need not be this processor."""
    # In a context of its own, a module's types and constants are freed with it.
    with (
        llvm.create_context() as context,
        llvm.parse_assembly(text, context) as module,
        _machine(target) as machine,
    ):
        module.triple = target.triple
        module.verify()
        return bytes(
            machine.emit_assembly(module).encode() if as_text else machine.emit_object(module)
        )


def _machine(target: Target) -> Any:
    _initialize(target.triple)
    return llvm.Target.from_triple(target.triple).create_target_machine(
        target.cpu, target.features, opt=2, jit=True
    )


@cache
def _initialize(triple: str) -> None:
    if triple == llvm.get_process_triple():  # the others would take 10 MB
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
    else:
        llvm.initialize_all_targets()
        llvm.initialize_all_asmprinters()
