"""Ways into the compiler below ``Network``."""

import numpy as np

import chainrule as cr
from chainrule.compiler import Program, Source, Store, Workspace, compile_program
from chainrule.compiler.planning import make_plan
from chainrule.compiler.target import target
from chainrule.network import programs
from chainrule.network.samples import as_samples


def training_plan(net, x, y, batch, threads=1, processor=None):
    samples = as_samples(net.architecture, x, y)
    graph = net.architecture.graph(samples.objective, training=True)
    feed = programs.Feed(samples.sources(graph)[0], net.dtype, batch)
    program = programs.training(graph, feed, programs.Rule.of(cr.Adam(), False), False)
    return make_plan(program, batch, threads, threads, processor or target())


def run_compiled(equations, x, samples, dtype, weights=None):
    """The last equation's tensor, for each of the ``samples`` of ``x``."""
    weights, samples = weights or {}, np.ascontiguousarray(samples, dtype)
    store, results = Store(tuple(weights), dtype), (equations[-1].target,)
    for tensor, values in weights.items():
        store[tensor.name][...] = values
    sources = (Source(x, dtype),)
    program = Program(tuple(equations), dtype, sources, (store.tensors,), results=results)
    workspace = Workspace(compile_program(program, len(samples), 1), [store])
    (result,) = workspace.feed([samples], len(samples))
    workspace.run(0, 1)
    return result
