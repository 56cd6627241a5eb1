"""Index notation, the chain rule on it, a NumPy evaluator and printing.

Read in this order: ``indices``, ``expressions``, ``functions``, ``equation``, ``chain_rule``.
"""

from .chain_rule import backward, derivative
from .display.printing import equation_text
from .equation import (
    Equation,
    Recurrence,
    Term,
    depending_on,
    gradient_of,
    in_blocks,
    is_plain,
    needed_for,
)
from .evaluator import evaluate
from .expressions import Expr, Read, Shape, Tensor
from .functions import (
    cos,
    equal,
    erf,
    exp,
    log,
    maximum,
    minimum,
    position,
    relu,
    sigmoid,
    sin,
    softplus,
    sqrt,
    tanh,
    where,
)
from .indices import Index, Lookup, Var, flat_index
from .notation import Formula, Sheet, largest, mean, position_of_largest, total

__all__ = [
    "Equation", "Expr", "Formula", "Index", "Lookup", "Read", "Recurrence", "Shape", "Sheet",
    "Tensor", "Term", "Var", "backward", "cos", "depending_on", "derivative", "equal",
    "equation_text", "erf", "evaluate", "exp", "flat_index", "gradient_of", "in_blocks", "is_plain",
    "largest", "log", "maximum", "mean", "minimum", "needed_for", "position", "position_of_largest",
    "relu", "sigmoid", "sin", "softplus", "sqrt", "tanh", "total", "where",
]  # fmt: skip
