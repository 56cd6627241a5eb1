"""LLVM text to machine code."""

from __future__ import annotations

import ctypes
from functools import cache
from typing import Any

import llvmlite.binding as llvm

from .target import TARGET_VARIABLE, Target, can_run

# ctypes releases the interpreter's lock for the length of each call.
_ENTRY = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64)


class MachineCode:
    """``run(arguments, thread)``. The code is freed with this object."""

    def __init__(self, text: str, target: Target) -> None:
        if not can_run(target):
            raise RuntimeError(f"{TARGET_VARIABLE} asks for instructions that this processor lacks")
        # In a context of its own, a module's types and constants are freed with it.
        self._context = llvm.create_context()
        module = _parse(text, target, self._context)
        self._engine = llvm.create_mcjit_compiler(module, _machine(target))
        self._engine.finalize_object()
        self.address: int = self._engine.get_function_address("run")
        self.run = _ENTRY(self.address)

    def __del__(self) -> None:
        if engine := getattr(self, "_engine", None):
            engine.close()  # before its context


def assemble(text: str, target: Target, as_text: bool = False) -> bytes:
    """An object file, or its assembly listing, for any target: it need not be this processor."""
    module, machine = _parse(text, target, llvm.create_context()), _machine(target)
    return machine.emit_assembly(module).encode() if as_text else bytes(machine.emit_object(module))


def _parse(text: str, target: Target, context: Any) -> Any:
    module = llvm.parse_assembly(text, context)
    module.triple = target.triple
    module.verify()
    return module


def _machine(target: Target) -> Any:
    _initialize()
    return llvm.Target.from_triple(target.triple).create_target_machine(
        target.cpu, target.features, opt=2, jit=True
    )


@cache
def _initialize() -> None:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
