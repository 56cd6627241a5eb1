"""Ways into the compiler below ``Network``."""

import numpy as np

import chainrule as cr
from chainrule.compiler import Program, Source, apply_rewrites
from chainrule.compiler.planning import make_plan
from chainrule.compiler.target import target
from chainrule.nn.graphs.graph import Objective
from chainrule.runtime import programs
from chainrule.runtime.cache import compile_program
from chainrule.runtime.samples import as_samples
from chainrule.runtime.store import Store
from chainrule.runtime.workspace import Workspace


def training_plan(net, x, y, batch, threads=1, processor=None):
    samples = as_samples(net.architecture, x, y)
    graph = net.architecture.graph(samples.objective, training=True)
    feed = programs.Feed(samples.sources(graph), net.dtype, batch)
    program = programs.training(graph, feed, programs.UpdateRule.of(cr.Adam(), False), False)
    return make_plan(program, batch, threads, threads, processor or target())


def uses_winograd(net, batch, training):
    graph = net.architecture.graph(Objective(), training)
    equations = apply_rewrites(graph.equations, [graph.output], batch, training)
    return any(equation.target.name.startswith("products for") for equation in equations)


def run_compiled(equations, x, samples, dtype, weights=None):
    """The last equation's tensor, for each of the ``samples`` of ``x``."""
    return compiled_results(equations, [equations[-1].target], x, samples, dtype, weights)[0]


def compiled_results(equations, results, x, samples, dtype, weights=None, threads=1):
    weights, samples = weights or {}, np.ascontiguousarray(samples, dtype)
    store = Store(tuple(weights), dtype)
    for tensor, values in weights.items():
        store.update({tensor.name: values})
    sources = (Source(x, dtype),)
    program = Program(tuple(equations), dtype, sources, (store.tensors,), results=tuple(results))
    workspace = Workspace(compile_program(program, len(samples), threads), [store])
    delivered = iter(workspace.feed([samples], len(samples)))
    workspace.run(0, 1)
    return [next(delivered) if tensor.batched else workspace.result(tensor) for tensor in results]
