"""What a plan promises, and the plans that only large networks get."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from support.networks import random_case
from support.programs import training_plan
from support.truth import assert_gradients_agree, evaluated_gradients, relative_error

import chainrule as cr
from chainrule.compiler import planning
from chainrule.compiler.planning.bounds import OutOfBounds, prove_in_bounds
from chainrule.compiler.planning.tasks import Nest
from chainrule.compiler.target import target
from chainrule.runtime import cache

pytestmark = pytest.mark.sampled(every=3)


def plan_of(seed, threads=2):
    case = random_case(seed)
    return training_plan(case.net, case.x, case.y, len(case.x), threads)


@pytest.mark.parametrize("seed", range(5))
def test_the_proof_fails_for_any_buffer_that_is_too_small(seed):
    plan = plan_of(seed)
    used = {b for task in plan.tasks if isinstance(task, Nest) for b in task.reads + task.writes}
    for buffer in used:
        places = plan.memory.places | {buffer: replace(plan.memory.places[buffer], size=0)}
        with pytest.raises(OutOfBounds):
            prove_in_bounds(plan.stages, replace(plan.memory, places=places), plan.strategy)


def test_the_proof_is_exact_to_one_element():
    plan = plan_of(0)
    weights = max(plan.program.stores[0], key=lambda tensor: tensor.size)
    buffer, place = next(
        item for item in plan.memory.places.items() if item[0].name == weights.name
    )
    places = plan.memory.places | {buffer: replace(place, size=weights.size - 1)}
    with pytest.raises(OutOfBounds, match=f"to {weights.size - 1}$"):
        prove_in_bounds(plan.stages, replace(plan.memory, places=places), plan.strategy)


def in_use_together(plan):
    """Pairs of buffers that hold values at once, found by going through the tasks of two steps."""
    groups = []  # what runs between two moments at which a buffer's space may change hands
    for stage in sorted(plan.stages, key=lambda stage: not stage.prepares):
        groups += [(stage, [t]) for t in stage.tasks] if stage.private else [(stage, stage.tasks)]
    spans = {}
    for moment, (stage, tasks) in enumerate(groups):
        # Threads and chunks are at different tasks of a stage, and all see the shared region.
        whole = [n for n, (other, _) in enumerate(groups) if other is stage]
        for buffer in (b for task in tasks for b in task.reads + task.writes):
            local = plan.memory.places[buffer].region == "local"
            spans.setdefault(buffer, []).extend([moment] if local else whole)
    for buffer in set(plan.buffers.values()) & set(spans):
        spans[buffer].append(len(groups))  # the records are read when the step is over
    for a, b in combinations(spans, 2):
        if min(spans[a]) <= max(spans[b]) and min(spans[b]) <= max(spans[a]):
            yield a, b


def overlap(plan, a, b):
    def runs(buffer):
        place, stride = plan.memory.places[buffer], plan.memory.thread_stride
        threads = plan.strategy.threads if "(by thread)" in buffer.name else 1
        size = place.size - (threads - 1) * stride
        return [(place.offset + n * stride, size) for n in range(threads)]

    same_region = plan.memory.places[a].region == plan.memory.places[b].region
    return same_region and any(i < j + n and j < i + m for i, m in runs(a) for j, n in runs(b))


def test_buffers_share_space_but_never_while_both_are_in_use():
    sharing = 0
    for plan in map(plan_of, range(10)):
        assert not [pair for pair in in_use_together(plan) if overlap(plan, *pair)]
        sharing += any(overlap(plan, *pair) for pair in combinations(plan.memory.places, 2))
    assert sharing >= 8


def test_bias_activation_and_pooling_are_fused_into_the_convolution():
    net = cr.Network([cr.Conv2D(4, 3), cr.ReLU(), cr.MaxPool2D(2)], (10, 10, 1), "mse")
    plan = training_plan(net, np.zeros((1, 10, 10)), np.zeros((1, 4, 4, 4)), 32)
    assert any(task.label.startswith("Z1") and "argmax" in task.label for task in plan.tasks)
    assert "Z1" not in {buffer.name for buffer in plan.memory.places}


def checked_with_tiny_caches(net, x, y, threads, l2_bytes, monkeypatch):
    """The nests that were run, once their gradients are found right."""
    plans, tiny = [], replace(target(), l1_bytes=l2_bytes // 8, l2_bytes=l2_bytes)

    def make_plan(*arguments):
        plans.append(planning.make_plan(*arguments))
        return plans[-1]

    monkeypatch.setattr(cache, "make_plan", make_plan)
    monkeypatch.setattr(cache, "target", lambda: tiny)
    _, found = net.gradients(x, y, threads=threads)
    assert_gradients_agree(found, evaluated_gradients(net, x, y)[1], net.dtype)
    return [task for plan in plans for task in plan.tasks if isinstance(task, Nest)]


@pytest.mark.parametrize("seed", range(500, 515))
def test_plans_for_tiny_caches_are_right(seed, monkeypatch):
    case = random_case(seed, "float64", batch=(5, 70, 400)[seed % 3])
    assert checked_with_tiny_caches(case.net, case.x, case.y, 1 + seed % 4, 4096, monkeypatch)


@pytest.mark.parametrize(("batch", "threads"), [(400, 1), (397, 2), (611, 3)])
def test_products_too_large_for_the_cache_are_cut_into_blocks(batch, threads, monkeypatch):
    net = cr.Network([cr.Dense(70), cr.Tanh(), cr.Dense(90)], 50, "mse", dtype="float64")
    x, y = (np.random.default_rng(0).normal(size=(batch, width)) for width in (50, 90))
    nests = checked_with_tiny_caches(net, x, y, threads, 32_768, monkeypatch)
    assert any(set(nest.blocks) & set(nest.kernel.space) for nest in nests)
    assert any(set(nest.blocks) & set(nest.kernel.loops) for nest in nests)


@pytest.mark.parametrize("between", [cr.ReLU(), cr.Dropout(0.4), cr.MaxPool2D(2), cr.LeakyReLU()])
def test_recomputing_saves_memory_and_changes_no_step(between, monkeypatch):
    block = [cr.Conv2D(16, 3, padding="same"), cr.BatchNorm(), cr.ReLU(), between]
    rng, runs = np.random.default_rng(0), []
    x, y = rng.normal(size=(32, 12, 12, 2)), rng.normal(size=(32, 16))
    for threshold in (10**9, 0):
        monkeypatch.setattr(planning, "WORTH_RECOMPUTING", threshold)
        cache._compile.cache_clear()
        net = cr.Network([*block * 2, cr.GlobalAvgPool()], x.shape[1:], dtype="float64")
        net.fit(x, y, epochs=3, optimizer=cr.SGD(0.1), threads=2)
        runs.append((dict(net.parameters), training_plan(net, x, y, 32, 2).memory.sizes["shared"]))
    (kept, more), (recomputed, less) = runs
    assert relative_error(recomputed, kept) < 1e-12
    assert less < more


@pytest.mark.parametrize("activation", [cr.GELU(), cr.SiLU()])
def test_a_costly_slope_is_worked_out_beside_its_value(activation):
    net = cr.Network([cr.Dense(5), activation, cr.Dense(1)], 3, dtype="float64")
    x, y = np.random.default_rng(0).normal(size=(16, 3)), np.ones(16)
    assert "Z1, A1, slope 1 of A1" in [
        task.label[:21] for task in training_plan(net, x, y, 16).tasks
    ]
    assert relative_error(net.gradients(x, y)[1], evaluated_gradients(net, x, y)[1]) < 1e-12
