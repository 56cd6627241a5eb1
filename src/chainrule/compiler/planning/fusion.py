"""Join statements into kernels, so that a value goes from one to the next in a register."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import prod

from ...equations import Index, Read, Tensor, Var
from ...equations.indices import covers, vars_of
from .statements import Statement, substitute_vars

MAX_UNROLLED_SUMS = 4  # accumulators that fusion may claim before tiling has chosen any
MAX_UNROLLED = 16  # copies of a statement
MAX_UNROLLED_TABLE = 343
MAX_STATEMENTS = 24


@dataclass(frozen=True)
class Kernel:
    """For each point of ``space``: run the first statement's ``loops``, then the others in turn.

    Variables in ``unrolled`` are written out in full, so a later statement can sum over them.
    """

    statements: tuple[Statement, ...]
    space: tuple[Var, ...]
    loops: tuple[Var, ...]
    unrolled: tuple[Var, ...]

    @property
    def anchor(self) -> Statement:
        """The first statement: the only one that may sum in a loop."""
        return self.statements[0]

    @property
    def is_looped(self) -> bool:
        return bool(self.loops) or self.anchor.sums_batch

    @property
    def step(self) -> Var | None:
        """The variable of ``space`` that a recurrence counts through, around the whole kernel."""
        return self.anchor.at[0].plain if self.anchor.recurrence else None

    def inputs(self) -> Iterator[Read]:
        """The reads that come from memory."""
        made: set[Tensor] = set()
        for statement in self.statements:
            current = statement.current_reads
            yield from (r for r in statement.reads if r.tensor not in made or r not in current)
            made.add(statement.target)

    def substitute(self, values: Mapping[Var, Index]) -> Kernel:
        if not values:
            return self
        groups = (substitute_vars(part, values) for part in (self.space, self.loops, self.unrolled))
        return Kernel(tuple(s.substitute(values) for s in self.statements), *groups)


def fuse(statements: Sequence[Statement]) -> list[Kernel]:
    """The kernels of one run of statements, in an order in which they can run."""
    kernels: list[Kernel] = []
    needs: list[set[int]] = []  # for each kernel, those that must run before it
    writer: dict[Tensor, int] = {}
    readers: dict[Tensor, list[int]] = defaultdict(list)
    for statement in statements:
        tensors = [read.tensor for read in statement.current_reads]
        producers = {writer[tensor] for tensor in tensors if tensor in writer}
        before = producers | set(readers[statement.target])
        siblings = {number for tensor in tensors for number in readers[tensor][-2:]} - producers
        for home in (*sorted(producers, reverse=True), *sorted(siblings, reverse=True)):
            joined = _join(kernels[home], statement)
            if joined and not _reaches(before - {home}, home, needs):
                kernels[home] = joined
                break
        else:
            home = len(kernels)
            kernels.append(_start(statement))
            needs.append(set())
        needs[home] |= before - {home}
        writer[statement.target] = home
        for tensor in tensors:
            readers[tensor].append(home)
    return [kernels[number] for number in _in_order(needs)]


def _start(statement: Statement) -> Kernel:
    unrolled, loops = statement.table_vars, statement.reduced
    products = statement.kind == "sum" and len(statement.reads) > 1
    in_lanes = statement.adds and statement.per_sample and not statement.target.batched
    if in_lanes or statement.scatters:
        loops = ()  # one pass in memory order, adding as it goes
    elif _size(loops) <= MAX_UNROLLED_SUMS and not statement.sums_batch and not products:
        unrolled += tuple(var for var in loops if var not in unrolled)
    loops = tuple(var for var in loops if var not in unrolled)
    space = tuple(var for var in statement.vars if var not in unrolled + loops)
    return Kernel((statement,), space, loops, unrolled)


def _join(kernel: Kernel, statement: Statement) -> Kernel | None:
    """The kernel with this statement as its last, if they run over the same elements."""
    in_lanes = statement.adds and not statement.target.batched and statement.per_sample
    if (
        statement.per_sample != kernel.anchor.per_sample
        or statement.sums_batch
        or statement.lookups
        or kernel.anchor.lookups
        or len(kernel.statements) >= MAX_STATEMENTS
        or (statement.adds and not in_lanes and not statement.table_vars)
        or (statement.table_vars and kernel.is_looped)
    ):
        return None
    links = [Read(s.target, s.at) for s in kernel.statements if s.fills_target]
    links += [] if kernel.is_looped else kernel.inputs()
    for link in links:
        for read in statement.reads:
            if read.tensor != link.tensor or not _can_link(kernel, link, read):
                continue
            if (match := _align(link.at, read.at)) is None:
                continue
            splits, bindings = match
            joined = _append(kernel.substitute(splits), statement.substitute(bindings), in_lanes)
            if joined and (not kernel.step or _keeps_step(joined)):
                return joined
    return None


def _keeps_step(kernel: Kernel) -> bool:
    return kernel.step in kernel.space and kernel.statements[-1].at[0].plain == kernel.step


def _can_link(kernel: Kernel, link: Read, read: Read) -> bool:
    return (
        link.tensor.batched == kernel.anchor.per_sample
        and set(kernel.space) <= set(vars_of(link.at)) <= {*kernel.space, *kernel.unrolled}
        and covers(link.at, link.tensor.shape)
        and covers(read.at, read.tensor.shape)
    )


def _align(
    ours: Sequence[Index], theirs: Sequence[Index]
) -> tuple[dict[Var, Index], dict[Var, Index]] | None:
    """What to substitute in the kernel, and in the statement, for both to name the same element.

    To follow ``Z[I]`` with a maximum over ``Z[2i + u]``, the kernel's ``I`` becomes ``2i + u``.
    """
    splits: dict[Var, Index] = {}
    bindings: dict[Var, Index] = {}
    for our, their in zip(ours, theirs, strict=True):
        # Both count through the axis like digits. Cut it at every place where either has a digit.
        digits = {(step, step * var.size): var for var, step in their.terms + our.terms}
        cuts = sorted({place for span in digits for place in span})
        if our.offset or their.offset or any(high % low for low, high in pairwise(cuts)):
            return None
        name = "".join(var.name for var in our.vars + their.vars)
        pieces = {
            low: Index.of(digits.get((low, high)) or Var(f"{name}/{low}", high // low))
            for low, high in pairwise(cuts)
        }
        for index, values in ((our, splits), (their, bindings)):
            for var, step in index.terms:
                own = (
                    (piece, low // step)
                    for low, piece in pieces.items()
                    if 1 <= low / step < var.size
                )
                if (value := Index.combine(own)).plain != var:
                    values[var] = value
    return splits, bindings


def _append(kernel: Kernel, statement: Statement, in_lanes: bool) -> Kernel | None:
    for earlier in kernel.statements:
        for read in statement.current_reads:  # it may use only the value that is in a register
            if read.tensor == earlier.target and (read.at != earlier.at or earlier.adds):
                return None
        for read in earlier.current_reads:  # and overwrite only what no other point will read
            if read.tensor == statement.target and (
                read.at != statement.at or (earlier is kernel.anchor and kernel.is_looped)
            ):
                return None
    spread = tuple(var for var in statement.vars if var not in kernel.space)
    needed = (*spread, *statement.table_vars, *(() if in_lanes else statement.reduced))
    unrolled = tuple(dict.fromkeys(kernel.unrolled + needed))
    statements = (*kernel.statements, statement)
    limit = MAX_UNROLLED_TABLE if any(s.table_vars for s in statements) else MAX_UNROLLED
    if not statement.table_vars and _size(unrolled) > MAX_UNROLLED * _size(kernel.unrolled):
        return None
    copies = [_size([var for var in s.vars if var in unrolled]) for s in statements]
    if max(copies) > limit or (kernel.is_looped and copies[0] > MAX_UNROLLED_SUMS):
        return None
    if _loses_last_axis(kernel, unrolled):
        return None
    space = tuple(var for var in kernel.space if var not in unrolled)
    return Kernel(statements, space, kernel.loops, unrolled)


def _loses_last_axis(kernel: Kernel, unrolled: Sequence[Var]) -> bool:
    """Whether a sizeable last axis would be unrolled, leaving no axis to vectorize."""
    last = kernel.anchor.at[-1].vars if kernel.anchor.at else ()
    return _size([var for var in last if var in unrolled]) > MAX_UNROLLED_SUMS


def _size(variables: Sequence[Var]) -> int:
    return prod(var.size for var in variables)


def _reaches(starts: set[int], goal: int, needs: list[set[int]]) -> bool:
    seen, pending = set(starts), list(starts)
    while pending and goal not in seen:
        found = needs[pending.pop()] - seen
        seen |= found
        pending += found
    return goal in seen


def _in_order(needs: list[set[int]]) -> list[int]:
    """A topological order: as written, with each kernel moved after all that it needs."""
    done: dict[int, None] = {}
    pending = list(range(len(needs)))[::-1]
    while pending:
        waiting = sorted((n for n in needs[pending[-1]] if n not in done), reverse=True)
        if waiting:
            pending += waiting
        else:
            done[pending.pop()] = None
    return list(done)
