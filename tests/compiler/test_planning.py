"""What a plan promises, and the plans that only large networks get."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from support.networks import random_case
from support.programs import training_plan
from support.truth import evaluated_gradients, relative_error

import chainrule as cr
from chainrule.compiler import executable, planning
from chainrule.compiler.planning.bounds import OutOfBounds, prove_in_bounds
from chainrule.compiler.planning.tasks import Nest
from chainrule.compiler.target import target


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


@pytest.mark.parametrize("seed", range(10))
def test_the_buffers_of_a_task_never_overlap(seed):
    plan = plan_of(seed)
    for task in plan.tasks:
        buffers = {b for b in task.reads + task.writes if "(by thread)" not in b.name}
        for a, b in combinations(map(plan.memory.places.get, buffers), 2):
            apart = a.offset + a.size <= b.offset or b.offset + b.size <= a.offset
            assert a.region != b.region or apart


def test_bias_activation_and_pooling_are_fused_into_the_convolution():
    net = cr.Network([cr.Conv2D(4, 3), cr.ReLU(), cr.MaxPool2D(2)], (10, 10, 1), "mse")
    plan = training_plan(net, np.zeros((1, 10, 10)), np.zeros((1, 4, 4, 4)), 32)
    assert any(task.label.startswith("Z1") and "argmax" in task.label for task in plan.tasks)
    assert "Z1" not in {buffer.name for buffer in plan.memory.places}


@pytest.mark.parametrize("seed", range(500, 530))
def test_with_tiny_caches_small_networks_are_blocked_like_large_ones(seed, monkeypatch):
    monkeypatch.setattr(
        executable, "target", lambda: replace(target(), l1_bytes=512, l2_bytes=4096)
    )
    case = random_case(seed, "float64", batch=(5, 70, 400)[seed % 3])
    _, found = case.net.gradients(case.x, case.y, threads=1 + seed % 4)
    assert relative_error(found, evaluated_gradients(case.net, case.x, case.y)[1]) < 1e-12


@pytest.mark.parametrize("between", [cr.ReLU(), cr.Dropout(0.4), cr.MaxPool2D(2), cr.LeakyReLU()])
def test_recomputing_saves_memory_and_changes_no_step(between, monkeypatch):
    block = [cr.Conv2D(16, 3, padding="same"), cr.BatchNorm(), cr.ReLU(), between]
    rng, runs = np.random.default_rng(0), []
    x, y = rng.normal(size=(32, 12, 12, 2)), rng.normal(size=(32, 16))
    for threshold in (10**9, 0):
        monkeypatch.setattr(planning, "WORTH_RECOMPUTING", threshold)
        executable._compile.cache_clear()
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
