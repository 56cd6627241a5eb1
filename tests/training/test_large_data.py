"""Data that is not in memory, and memory that must not grow."""

import gc
import tracemalloc
import weakref

import numpy as np
import pytest
from support.small import assert_same_state, blobs, classifier

import chainrule as cr


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(("dtype", "fortran"), [("u1", False), (">f2", False), ("f8", True)])
def test_a_memory_mapped_array_is_read_where_it_lies(tmp_path, dtype, fortran):
    rng, samples = np.random.default_rng(0), 32_000 // np.dtype(dtype).itemsize
    x = rng.integers(0, 3, (samples, 500), np.uint8).astype(dtype, order="CF"[fortran])
    y = rng.integers(2, size=samples)
    np.save(tmp_path / "x.npy", x)
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r")
    in_memory, on_disk = (cr.Network([cr.Dense(2), cr.Softmax()], 500) for _ in range(2))

    def use(net, x):
        net.fit(x, y, validation=0.1, class_weight="balanced")
        net.evaluate(x, y)

    use(in_memory, x)
    assert peak_bytes(lambda: use(on_disk, mapped)) < x.nbytes / 4
    assert_same_state(on_disk, in_memory)


class Reader:
    """Makes its batches as they are asked for, in a buffer that it uses again."""

    def __init__(self, x, y):
        self.x, self.y = x, y

    def __len__(self):
        return -(-len(self.x) // 32)

    def __iter__(self):
        buffer = np.empty((32, 4))
        for start in range(0, len(self.x), 32):
            part = self.x[start : start + 32]
            buffer[: len(part)] = part
            yield buffer[: len(part)], self.y[start : start + 32]


def test_an_iterable_of_batches_trains_as_the_arrays_do():
    (x, y), arrays, batches = blobs(201), classifier(), classifier()
    options = {"epochs": 4, "optimizer": cr.Adam(cr.Cosine(0.05)), "validation": blobs(40, 1)}
    expected = arrays.fit(x, y, shuffle=False, **options)
    assert batches.fit(Reader(x, y), **options) == {
        k: pytest.approx(v) for k, v in expected.items()
    }
    assert_same_state(batches, arrays)


def test_how_far_batches_are_read_ahead_does_not_change_the_result(monkeypatch):
    layers = [cr.Dense(5), cr.BatchNorm(), cr.Dropout(0.3), cr.Dense(3), cr.Softmax()]
    ahead, one_by_one = cr.Network(layers, 4), cr.Network(layers, 4)
    ahead.fit(Reader(*blobs(201)), epochs=2)
    monkeypatch.setattr("chainrule.training.loaders.AHEAD_SECONDS", 0)
    one_by_one.fit(Reader(*blobs(201)), epochs=2)
    assert_same_state(ahead, one_by_one)


def test_batches_may_change_in_size_and_type_and_carry_weights():
    (x, y), together, apart = blobs(60), classifier(), classifier()
    batches = [(x[:3], y[:3]), (x[3:40].astype("f4"), np.eye(3)[y[3:40]]), (x[40:], y[40:], y[40:])]
    together.fit(iter(batches), optimizer=cr.SGD(0.1))
    for batch_x, batch_y, *weights in batches:
        _, gradients = apart.gradients(batch_x, batch_y, sample_weight=next(iter(weights), None))
        apart.parameters.update({k: apart.parameters[k] - 0.1 * g for k, g in gradients.items()})
    for name, values in apart.parameters.items():
        np.testing.assert_allclose(together.parameters[name], values, atol=1e-12)


def test_batches_that_cannot_serve_are_refused():
    x, y = blobs(32)
    with pytest.raises(ValueError, match="runs out after one epoch"):
        classifier().fit(iter([(x, y)]), epochs=2)
    with pytest.raises(ValueError, match="give the batches a __len__"):
        classifier().fit(iter([(x, y)]), optimizer=cr.Adam(cr.Cosine(0.1)))
    with pytest.raises(ValueError, match="no batches"):
        classifier().fit([])
    with pytest.raises(ValueError, match="batch 3: sample 0 is not finite"):
        classifier().fit([(x, y)] * 3 + [(x * np.nan, y), (x, y)])
    with pytest.raises(ValueError, match=r"batch 1: x has 32 samples but y has shape \(31,\)"):
        classifier().fit([(x, y), (x, y[1:]), (x, y[1:])])
    with pytest.raises(ValueError, match="batch 1: x has no samples"):
        classifier().fit([(x, y), (x[:0], y[:0])])


def test_nothing_waits_for_the_garbage_collector():
    net, (x, y) = classifier(), blobs()
    gc.disable()
    try:
        net.fit(x, y, validation=(x, y))
        net.predict(x)
        data, weights = weakref.ref(x), weakref.ref(net.weights)
        del x
        assert data() is None
        del net
        assert weights() is None
    finally:
        gc.enable()


def test_memory_stays_flat_over_many_networks_and_predictions():
    (x, y), kept = blobs(), classifier()

    def objects_after(rounds):
        for seed in range(rounds):
            net = classifier(seed)
            net.fit(x, y, optimizer=cr.Adam(1e-3 * (1 + seed)))
            net.predict(x[:1]), net.predict(x), kept.predict(x[: 1 + 9 * (seed % 5)])
        gc.collect()
        return len(gc.get_objects())

    first = objects_after(5)
    assert objects_after(60) - first < 30
