"""One network, timed in chainrule and in every peer, a process each, in turn."""

from dataclasses import dataclass

from chainrule.compiler.peak import peak_flops
from chainrule.compiler.target import target
from chainrule.runtime.resources import allowed_cores

from .timing import ALLOCATOR, in_process


@dataclass(frozen=True)
class Result:
    step: float
    compile: float
    share_of_peak: float  # counting the multiply-adds of the direct method, so it can pass 1
    peers: dict

    @property
    def fastest(self):
        return min(self.peers, key=self.peers.get)

    @property
    def ratio(self):
        return self.peers[self.fastest] / self.step


def machine_peak(dtype):
    return allowed_cores() * peak_flops(target(), dtype)


def contest(case, seconds, compile_too):
    ours = in_process("with_chainrule", "train", case, seconds)
    peers = in_process("with_torch", "train", case, seconds, compile_too, environment=ALLOCATOR)
    peers |= in_process("with_jax", "train", case, seconds, environment=ALLOCATOR)
    share = ours["flops"] / ours["step"] / machine_peak(case.dtype)
    return Result(ours["step"], ours["compile"], share, peers)
