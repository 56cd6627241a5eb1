"""Backpropagation: the backward equations, derived from the forward ones.

There is one rule. A forward term says, for every value of its variables,

    Z[at] += body

so for each element ``X[place]`` that the body reads, and for the same values of the variables,

    ∂L/∂X[place] += ∂L/∂Z[at] · ∂body/∂X[place]

A tensor's gradient is the sum of all such terms: one for each path from it to the loss. Going
through the equations last to first means that ``∂L/∂Z`` is complete before it is used.

``place`` may come from the data. Then ``Z[t, j] = E[x[t], j]`` gives
``∂L/∂E[x[t], j] += ∂L/∂Z[t, j]``: each gradient is scattered back to the row that was read.

``place`` may also be an earlier step of a recurrence. Then ``H[t] = w · H[t − 1]`` gives
``∂L/∂H[t − 1] += ∂L/∂H[t] · w``: the gradients are a recurrence too, from the last step to the
first. That is backpropagation through time.

The result is a list of equations like any other, so the rule applies to it again.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from .equation import (
    LOSS,
    Equation,
    Recurrence,
    Term,
    check_defined_once,
    depending_on,
    gradient_of,
    in_blocks,
    needed_for,
)
from .expressions import (
    ONE,
    ZERO,
    Apply,
    Expr,
    Position,
    Read,
    Tensor,
    factors,
    free_vars,
    product,
    reads,
    rewrite,
    substitute,
)
from .functions import COMPARISONS, FUNCTIONS, equal, where
from .indices import Index, Var


def derivative(expr: Expr, by: Read) -> Expr:
    """The derivative of a formula by one of the elements that it reads."""
    if not isinstance(expr, Apply):
        return ONE if expr == by else ZERO
    inner = [derivative(arg, by) for arg in expr.args]
    if expr.function == "where":  # choose, so that 0 · ∞ in the other branch does no harm
        return where(expr.args[0], inner[1], inner[2])
    result: Expr = ZERO
    for slope, change in zip(FUNCTIONS[expr.function].slopes(*expr.args), inner, strict=True):
        result = result + slope * change
    return result


def backward(
    forward: Sequence[Equation], loss: Tensor, by: Collection[Tensor], name: str | None = None
) -> list[Equation]:
    """Equations for the gradient of ``loss`` by each tensor in ``by``, and by all on the way.

    That by ``x`` is ``gradient_of(x, name)``, where ``name`` is by default the loss's own.
    """
    name = name or loss.name
    varying = depending_on(by, forward)
    paths: dict[Tensor, list[Term]] = defaultdict(list)  # each gradient's terms, as they are found
    derived: list[Equation] = []
    first_reader = {t: e.target for e in reversed(forward) for t in e.inputs if t in by}
    defined = {equation.target for equation in forward}
    leaves = [tensor for tensor in by if tensor not in defined]

    def finish(tensor: Tensor, loop: Recurrence | None = None) -> None:
        derived.append(Equation(gradient_of(tensor, name), tuple(paths[tensor]), recurrence=loop))

    def pass_back(equation: Equation, block: Sequence[Equation]) -> None:
        is_one = equation.target == loss and _is_number(loss)
        for step in _steps_back(equation, name, is_one, {e.target for e in block}):
            if not step.target.gradient:  # a helper
                derived.append(step)
            elif step.target.gradient.by in varying:
                paths[step.target.gradient.by] += step.terms

    every = tuple(Var(f"i{axis}", size) for axis, size in enumerate(loss.shape))
    paths[loss].append(Term(tuple(map(Index.of, every)), ONE, every))  # ∂L/∂L = 1
    for block in reversed(in_blocks(forward)):
        targets = [equation.target for equation in block]
        if loop := block[0].recurrence:  # its equations read one another, so first find all paths
            for equation in needed_for((t for t in targets if paths[t]), block)[::-1]:
                pass_back(equation, block)
            for target in reversed(targets):
                finish(target, Recurrence(f"∂{name}/∂{loop.name}", loop.steps, not loop.reverse))
        elif paths[targets[0]]:
            finish(targets[0])
            pass_back(block[0], block)
        elif targets[0] in by:
            finish(targets[0])  # no path leads to the loss: an empty sum
        for leaf in leaves:
            if first_reader.get(leaf, forward[0].target) in targets:
                finish(leaf)
    derived = needed_for((gradient_of(tensor, name) for tensor in by), derived)
    check_defined_once([*forward, *derived])
    return derived


def _is_number(tensor: Tensor) -> bool:
    return not tensor.shape and not tensor.batched


def _steps_back(
    equation: Equation, loss: str, is_one: bool, block: Collection[Tensor]
) -> Iterator[Equation]:
    """What one equation adds to the gradient of each tensor that it reads, and any helpers.

    ``is_one`` says that the arriving gradient is 1, which then need not be written. ``block``
    has the targets of the equation's recurrence.
    """
    if equation.backward is not None:
        yield from _stated_for(loss, equation.backward)
        return
    if equation.kind == "argmax":  # a position does not change smoothly
        return
    target = equation.target
    for term in equation.terms:
        arriving: Expr = ONE if is_one else Read(gradient_of(target, loss), term.at)
        if equation.kind == "max":
            winner = _for_loss(loss, Tensor(f"argmax {target.name}", target.shape, target.batched))
            yield Equation(winner, (term,), "argmax")
            arriving = arriving * equal(Read(winner, term.at), term.window_position)
        for read in reads(term.body):
            slope = derivative(term.body, read)
            if equation.is_pointwise:  # σ(z)·(1 − σ(z)) is a·(1 − a), and a is at hand
                slope = _replaced(slope, term.body, Read(target, term.at))
            if slope != ZERO:
                path = Term(read.at, product([*factors(arriving), *factors(slope)]), term.vars)
                if read.tensor in block:
                    path = _at_own_step(path, term.at[0])
                yield Equation(gradient_of(read.tensor, loss), (_gathered(path, read.tensor),))


def _stated_for(loss: str, stated: Sequence[Equation]) -> Iterator[Equation]:
    """A layer states its backward pass for ``L``. This is the same pass for any loss."""
    helpers = {equation.target for equation in stated}

    def rule(node: Expr) -> Expr | None:
        if isinstance(node, Read) and (node.tensor.gradient or node.tensor in helpers):
            return Read(_for_loss(loss, node.tensor), node.at)
        return None

    for equation in stated:
        terms = tuple(replace(term, body=rewrite(term.body, rule)) for term in equation.terms)
        yield Equation(_for_loss(loss, equation.target), terms, equation.kind)


def _for_loss(loss: str, tensor: Tensor) -> Tensor:
    """Each loss has gradients and helpers of its own."""
    if tensor.gradient:
        return gradient_of(tensor.gradient.by, loss)
    return tensor if loss == LOSS else replace(tensor, name=f"{tensor.name} (for {loss})")


def _replaced(expr: Expr, old: Expr, new: Expr) -> Expr:
    return rewrite(expr, lambda node: new if node == old else None)


def _at_own_step(term: Term, step: Index) -> Term:
    """``∂L/∂H[t − 1] += ∂L/∂Z[t] · w`` becomes ``∂L/∂H[t] += ∂L/∂Z[t + 1] · w``.

    Past the end the arriving gradient is zero, and whatever might be infinite there is left out.
    """
    if term.at[0] == step:
        return term
    (t,), later = step.vars, step + (step - term.at[0])
    inside = Position(later) < t.size if later.highest >= t.size else Position(later) >= 0
    parts = [substitute(factor, {t: later}) for factor in factors(term.body)]
    body = product([part if _is_finite(part) else where(inside, part, 0) for part in parts])
    return Term(tuple(index.substitute({t: later}) for index in term.at), body, term.vars)


def _gathered(term: Term, tensor: Tensor) -> Term:
    """Where it can be done, say what each element receives, in place of where each product goes.

    ``∂L/∂X[i + u] += ∂L/∂Z[i] · K[u]`` becomes ``∂L/∂X[i] = Σ(u) ∂L/∂Z[i − u] · K[u]``: the padded
    gradient convolved with the filter turned round. The new values of ``i`` add nothing, because
    the arriving gradient is zero outside its range.
    """
    arriving, *others = factors(term.body)
    if not isinstance(arriving, Read) or term.lookups:
        return term
    # Outside the old range, any other function of the variable might not be finite.
    risky = {var for factor in others if not _is_finite(factor) for var in free_vars(factor)}
    spans = zip(arriving.at, arriving.tensor.shape, strict=True)
    movable = {i.plain for i, size in spans if i.plain and i.plain.size == size} - risky
    placed = free_vars(arriving)
    for axis, size in enumerate(tensor.shape):
        index = term.at[axis]
        elsewhere = {var for other in term.at[:axis] + term.at[axis + 1 :] for var in other.vars}
        old = next((v for v, step in index.terms if step == 1 and v in movable - elsewhere), None)
        if old is None or index.plain == Var(old.name, size):
            continue
        if any(var != old and var in placed for var in index.vars):
            continue  # as in X[4i + u] → Y[i, u]: gathering would search all i for the right one
        new = Index.of(Var(old.name, size))
        term = Term(
            (*term.at[:axis], new, *term.at[axis + 1 :]),
            substitute(term.body, {old: new - (index - Index.of(old))}),
            tuple(new.vars[0] if var == old else var for var in term.vars),
        )
    return term


def _is_finite(factor: Expr) -> bool:
    return not isinstance(factor, Apply) or factor.function in COMPARISONS
