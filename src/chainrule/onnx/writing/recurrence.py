"""A recurrence as ONNX's Scan, whose body is the equations of one step.

Whatever does not read the recurrence's own tensors is worked out before it, for all steps at once.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from onnx import TensorProto, ValueInfoProto, helper

from ...equations import Equation, Expr, Index, Read, Tensor, Term, Var
from ...equations.equation import Recurrence
from ...equations.expressions import free_vars, reads, rewrite
from ...equations.indices import lookups_in, vars_of
from .builder import Value
from .equations import EquationWriter


class RecurrenceWriter:
    def __init__(self, outer: EquationWriter, loop: Recurrence, block: Sequence[Equation]) -> None:
        self.outer, self.graph, self.loop, self.block = outer, outer.graph, loop, block
        self.lags = {equation.target: 0 for equation in block}  # how far back each is read
        self.scanned: dict[Tensor, str] = {}  # one step of a tensor from before, and all its steps

    def write(self) -> dict[Tensor, Value]:
        graph, steps = self.graph, [self._one_step(equation) for equation in self.block]
        if not self.scanned:  # only its inputs tell Scan the number of steps
            self._before(Equation(Tensor("steps", (self.loop.steps,), batched=True), ()))
        carried = [(t, lag) for t, most in self.lags.items() for lag in range(1, most + 1)]
        zeros = [graph.for_each_sample(graph.floats(0), t.shape[1:]) for t, _ in carried]

        given = [*(_earlier(*pair) for pair in carried), *self.scanned]
        values = {tensor: Value.of(graph.new_name("step"), tensor.shape) for tensor in given}
        first, writer = len(graph.nodes), replace(self.outer, values=values)
        for equation in steps:
            values[equation.target] = writer.write(equation)
        made = [*(_earlier(t, lag - 1) for t, lag in carried), *(e.target for e in steps)]
        inputs = [_described(values[tensor].name, tensor) for tensor in given]
        outputs = [_described(graph.node("Identity", values[t].name), t) for t in made]
        body = helper.make_graph(graph.nodes[first:], graph.new_name("body"), inputs, outputs)
        del graph.nodes[first:]

        ways = {"input": len(self.scanned), "output": len(steps)}
        options = {f"scan_{end}_axes": [1] * n for end, n in ways.items()}
        options |= {
            f"scan_{end}_directions": [int(self.loop.reverse)] * n for end, n in ways.items()
        }
        names = graph.several(
            "Scan",
            [*zeros, *self.scanned.values()],
            len(made),
            body=body,
            num_scan_inputs=len(self.scanned),
            **options,
        )
        results = zip(self.lags, names[len(carried) :], strict=True)
        return {tensor: Value.of(name, tensor.shape) for tensor, name in results}

    def _one_step(self, equation: Equation) -> Equation:
        target, terms = _earlier(equation.target, 0), []
        own = [term for term in equation.terms if self._reads_own(term.reads)]
        for term in own:
            (step,), at = term.at[0].vars, term.at[1:]
            padded = equation.kind != "sum" and not all(read.in_range for read in term.reads)
            if padded or step in vars_of(at) or lookups_in(at):
                raise ValueError(f"the recurrence of {equation.target.name} has no form in ONNX")
            body = rewrite(term.body, partial(self._at_step, step))
            terms.append(Term(at, body, tuple(var for var in term.vars if var != step)))
        if others := tuple(term for term in equation.terms if term not in own):
            over = tuple(Var(f"i{n}", size) for n, size in enumerate(target.shape))
            at = tuple(map(Index.of, over))
            terms.append(Term(at, self._before(replace(equation, terms=others))[at], over))
        return Equation(target, tuple(terms), equation.kind if own else "sum")

    def _at_step(self, step: Var, part: Expr) -> Expr | None:
        if not self._reads_own(found := reads(part)):
            if step not in free_vars(part) and not any(read.tensor.batched for read in found):
                return part
            over = step, *(var for var in free_vars(part) if var != step)
            at, shape = tuple(map(Index.of, over)), tuple(var.size for var in over)
            whole = Equation(Tensor("part", shape, batched=True), (Term(at, part, over),))
            return self._before(whole)[at[1:]]
        if not isinstance(part, Read):
            return None
        back = part.at[0] - Index.of(step) if part.tensor in self.lags else Index.of(step)
        if back.vars or step in vars_of(part.at[1:]) or lookups_in(part.at):
            raise ValueError(f"a read of {part.tensor.name} at a varying place has no form in ONNX")
        lag = min(abs(back.offset), self.loop.steps)
        self.lags[part.tensor] = max(self.lags[part.tensor], lag)
        return Read(_earlier(part.tensor, lag), part.at[1:])

    def _reads_own(self, found: Sequence[Read]) -> bool:
        return any(read.tensor in self.lags for read in found)

    def _before(self, equation: Equation) -> Tensor:
        """Write an equation for all steps. Returns the tensor that holds one step of it."""
        step = Tensor(self.graph.new_name("scanned"), equation.target.shape[1:], batched=True)
        self.scanned[step] = self.outer.write(equation).name
        return step


def _earlier(tensor: Tensor, lag: int) -> Tensor:
    return Tensor(f"{tensor.name}[t − {lag}]", tensor.shape[1:], batched=True)


def _described(name: str, tensor: Tensor) -> ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, [None, *tensor.shape])
