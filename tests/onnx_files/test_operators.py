"""Graphs written by hand and at random, against ONNX Runtime."""

from math import prod

import numpy as np
import pytest
from onnx import TensorProto
from support.networks import pick
from support.onnx_graphs import Sketch, run
from support.truth import evaluated_output, relative_error

import chainrule as cr
from chainrule.nn.layer import describe


def check(g, folder, first=False, tolerance=1e-5, **options):
    """With ``first``, the file's input and output are expected to have their channels first."""
    path, shape = g.save(folder), (g.batch if isinstance(g.batch, int) else 3, *g.shape)
    x = (g.random(*shape) * 3 + 3 * (g.dtype.kind == "u")).astype(g.dtype)
    wanted, net = run(path, x).astype(float), cr.from_onnx(path, **options)
    if first:
        x, wanted = np.moveaxis(x, 1, -1), np.moveaxis(wanted, 1, -1)
    assert net.input_shape == x.shape[1:]
    assert relative_error(evaluated_output(net, x), wanted) < tolerance
    return net


def names(net):
    return [describe(layer).split("(")[0] for layer in net.layers]


@pytest.mark.parametrize("seed", range(150))
def test_random_window(seed, tmp_path):
    rng = np.random.default_rng(seed)
    axes, groups = pick(rng, [1, 2, 2]), pick(rng, [1, 1, 2])
    g = Sketch(2 * groups, *rng.integers(7, 12, axes).tolist(), seed=seed, opset=19)
    size, rule = rng.integers(1, 5, axes), pick(rng, ["NOTSET"] * 3 + ["SAME_UPPER", "SAME_LOWER"])
    options = {"kernel_shape": size.tolist(), "strides": rng.integers(1, 4, axes).tolist()}
    options["auto_pad"] = rule = "VALID" if seed % 10 == 0 else rule
    if rule == "NOTSET":
        options["pads"] = rng.integers(0, np.tile(size, 2)).tolist()
    elif rule != "VALID":  # longer strides are refused
        options["strides"] = np.minimum(options["strides"], size + (seed % 3 == 0)).tolist()
    if seed % 3 == 0:
        options["dilations"] = rng.integers(1, 2 + (rule == "NOTSET"), axes).tolist()
        g.Conv(g.x, g.random(4, 2, *size), *[g.random(4)] * (seed % 2), group=groups, **options)
    else:
        options["ceil_mode"] = int(rule == "NOTSET" and rng.random() < 0.7)
        if seed % 3 == 1:
            g.MaxPool(g.x, **options)
        else:
            g.AveragePool(g.x, count_include_pad=int(rng.integers(2)), **options)
    check(g, tmp_path, first=True)


MOVES = ["transpose", "reshape"] * 2 + ["scale", "softmax", "matmul", "norm", "pad", "slice"]


def random_move(g, y, shape):
    """One operator that cares where the values are, or that moves them."""
    rng, rank = g.rng, len(shape)
    axis = int(rng.integers(rank))
    match pick(rng, MOVES):
        case "transpose":
            order = rng.permutation(rank)
            return g.Transpose(y, perm=[0, *(order + 1).tolist()]), [shape[n] for n in order]
        case "reshape":
            left, sizes = prod(shape), []
            for _ in range(rng.integers(3)):
                sizes.append(pick(rng, [n for n in range(1, 7) if left % n == 0]))
                left //= sizes[-1]
            return g.Reshape(y, [pick(rng, [0, -1]), *sizes, left]), [*sizes, left]
        case "scale":
            constant = 2 + g.random(*(pick(rng, [1, size]) for size in shape[axis:]))
            operator = getattr(g, pick(rng, ["Add", "Sub", "Mul", "Div", "PRelu"]))
            return operator(y, constant), shape
        case "softmax":
            return pick(rng, [g.Softmax, g.LogSoftmax])(y, axis=1 + axis), shape
        case "slice":
            start, end, step = pick(rng, [(0, 99, 2), (-2, 99, 1), (99, -99, -1), (-1, -99, -2)])
            left = len(range(shape[axis])[start:end:step])
            y = g.Slice(y, [start], [end], [axis - rank], [step])
            return y, [*shape[:axis], left, *shape[axis + 1 :]]
        case "matmul":
            return g.MatMul(y, g.random(shape[-1], 4)), [*shape[:-1], 4]
        case "norm" if prod(shape[axis:]) > 5 and rng.random() < 0.5:
            scale, shift = g.random(2, *shape[axis:])
            return g.LayerNormalization(y, scale, shift, axis=1 + axis, epsilon=0.1), shape
        case "norm":
            return g.BatchNormalization(y, *g.random(3, shape[0]), 2 + g.random(shape[0])), shape
    pads = rng.integers(2, size=(2, rank))
    return g.Pad(y, [0, *pads[0], 0, *pads[1]]), (shape + pads.sum(axis=0)).tolist()


@pytest.mark.parametrize("seed", range(150))
def test_random_arrangement(seed, tmp_path):
    g = Sketch(2, 3, 4, seed=seed)
    y, shape = g.x, list(g.shape)
    for _ in range(g.rng.integers(1, 7)):
        before, (y, after) = y, random_move(g, y, shape)
        if prod(after) == prod(shape) and g.rng.random() < 0.3:
            y = pick(g.rng, [g.Add, g.Sub])(y, g.Mul(g.Reshape(before, [0, *after]), 0.5))
        shape = after
    g.Flatten(y)
    check(g, tmp_path, channels_first=False, tolerance=2e-5)


@pytest.mark.parametrize("opset", [7, 10, 11, 13, 18, 21])
def test_what_changed_between_opsets(opset, tmp_path):
    g, pads, scales = Sketch(2, 3, 4, opset=opset), [0, 0, 1, 0, 0, 0, 2, 1], [1.0, 1, 2, 3]
    y = g.Clip(g.x, -1.0, 2.0) if opset >= 11 else g.Clip(g.x, min=-1.0, max=2.0)
    y = g.Pad(y, pads) if opset >= 11 else g.Pad(y, pads=pads)
    y = g.Dropout(y, 0.25) if opset >= 12 else g.Dropout(y, ratio=0.25)
    if opset < 11:
        y = g.Resize(y, scales) if opset == 10 else g.Upsample(y, scales=scales)
    else:
        y = g.Resize(y, np.zeros(0), scales)
    y = g.Softmax(g.Conv(y, g.random(3, 2, 2, 2)))
    y = g.ReduceMax(y, [2]) if opset >= 18 else g.ReduceMax(y, axes=[2])
    g.Squeeze(y, [2]) if opset >= 13 else g.Squeeze(y, axes=[2])
    g.Flatten(g.nodes[-1].output[0])
    assert cr.Dropout(0.25) in check(g, tmp_path, first=True).layers


@pytest.mark.parametrize(
    ("operator", "attributes"),
    [
        *((name, {}) for name in ("Abs", "Neg", "Exp", "Sin", "Cos", "Erf", "Softsign", "Mish")),
        *((name, {}) for name in ("Softplus", "HardSwish", "HardSigmoid", "Selu", "LeakyRelu")),
        ("Celu", {"alpha": 2.0}),
        ("Elu", {"alpha": 0.3}),
        ("Selu", {"alpha": 2.0, "gamma": 3.0}),
        ("HardSigmoid", {"alpha": 0.4, "beta": 0.2}),
        ("Gelu", {"approximate": "tanh"}),
    ],
)
def test_activation(operator, attributes, tmp_path):
    g = Sketch(40, opset=20)
    getattr(g, operator)(g.x, **attributes)
    check(g, tmp_path)


@pytest.mark.parametrize(("half", "layer"), [(0.5, "GELU"), (0.50001, "Pointwise")])
def test_only_gelu_is_taken_for_gelu(half, layer, tmp_path):
    g = Sketch(40)
    g.Mul(g.x, g.Mul(half, g.Add(g.Erf(g.Div(g.x, 2**0.5)), 1.0)))
    assert names(check(g, tmp_path, tolerance=1e-6)) == [layer]


def test_a_large_offset_is_taken_away_before_scaling(tmp_path):
    g = Sketch(1)
    g.Div(g.Sub(g.x, 1e7), 3.0)
    assert cr.from_onnx(g.save(tmp_path)).predict([[1e7 + 1]]) == pytest.approx(1 / 3, rel=1e-6)


@pytest.mark.parametrize("axes", [[-1], [1], [2, 3]])
def test_layer_norm_written_as_arithmetic(axes, tmp_path):
    g = Sketch(6, 2, 5, opset=13)
    centred = g.Sub(g.x, g.ReduceMean(g.x, axes=axes))
    spread = g.Sqrt(g.Add(g.ReduceMean(g.Pow(centred, 2.0), axes=axes), 0.01))
    g.Flatten(g.Add(g.Mul(g.Div(centred, spread), g.random(5)), g.random(5)))
    assert cr.LayerNorm(0.01) in check(g, tmp_path).layers


def test_statistics_that_are_really_moved_make_no_layer_norm(tmp_path):
    g = Sketch(3, 3, 4, opset=13)
    centred = g.Sub(g.x, g.Transpose(g.ReduceMean(g.x, axes=[3]), perm=[0, 2, 1, 3]))
    g.Div(centred, g.Sqrt(g.Add(g.ReduceMean(g.Pow(centred, 2.0), axes=[3]), 0.01)))
    with pytest.raises(cr.ModelFileError, match="moved to other axes"):
        cr.from_onnx(g.save(tmp_path))


def test_values_that_are_moved_make_no_layer_norm(tmp_path):
    g = Sketch(2, 3, 3)
    centred = g.Sub(g.x, g.ReduceMean(g.x, [2, 3]))
    spread = g.Sqrt(g.Add(g.ReduceMean(g.Pow(centred, 2.0), [2, 3]), 0.01))
    g.Div(centred, spread)
    assert "LayerNorm" in names(check(g, tmp_path, channels_first=False))
    g.Div(g.Transpose(centred, perm=[0, 1, 3, 2]), spread)
    assert "LayerNorm" not in names(check(g, tmp_path, channels_first=False))


def test_a_shortcut_of_every_second_pixel_and_channels_of_zeros(tmp_path):
    g = Sketch(2, 6, 5)
    y = g.Relu(g.Conv(g.x, g.random(2, 2, 1, 1)))
    skip = g.Pad(g.Slice(y, [0, 0], [99, 99], [2, 3], [2, 2]), [0, 1, 0, 0] * 2)
    g.Add(g.Conv(y, g.random(4, 2, 3, 3), pads=[1] * 4, strides=[2, 2]), skip)
    net, x = check(g, tmp_path, first=True), g.random(3, 6, 5, 2)
    assert relative_error(net.predict(x), evaluated_output(net, x)) < 1e-5
    assert cr.check_gradients(net).ok


def test_a_scale_is_not_folded_into_weights_that_a_shortcut_reads_too(tmp_path):
    g = Sketch(3)
    z = g.MatMul(g.x, g.random(3, 4))
    g.Add(g.MatMul(g.Mul(z, g.random(4)), g.random(4, 4)), z)
    assert names(check(g, tmp_path)) == ["Dense", "Pointwise", "Dense", "Add"]


def test_three_branches_and_branches_that_cross(tmp_path):
    g = Sketch(4)
    a, b = (g.Tanh(g.Gemm(g.x, g.random(4, 4), g.random(1), alpha=0.5, beta=2.0)) for _ in "ab")
    g.Add(g.MatMul(g.Sum(a, g.x, b), g.random(4, 4)), a)
    check(g, tmp_path)


def test_branches_that_cross_again_and_again_are_not_copied(tmp_path):
    g = Sketch(3)
    a, b = g.x, g.Sin(g.x)
    for _ in range(30):
        a, b = g.Tanh(g.Add(a, g.MatMul(b, g.random(3, 3)))), g.Mul(g.Cos(a), b)
    assert names(check(g, tmp_path)).count("Dense") == 29  # the last is not needed


@pytest.mark.parametrize("seed", range(30))
def test_random_moves_of_the_batch(seed, tmp_path):
    """As attention makes them: the batch goes to another axis, and is merged with its neighbour."""
    batch = ["batch", 1, 2][seed % 3]
    g = Sketch(2, 3, 4, seed=seed, batch=batch)
    order = g.rng.permutation(4).tolist()
    y, sizes = g.Transpose(g.x, perm=order), [(-1, *g.shape)[n] for n in order]
    axis = pick(g.rng, [n for n in range(4) if order[n]])
    first, second = g.Split(y, [1, sizes[axis] - 1], axis=axis, outputs=2)
    y = g.Concat(g.Max(second, first), g.Div(g.ReduceSum(y, [axis]), g.Exp(first)), axis=axis)
    if (at := order.index(0)) < 2:
        y = g.Reshape(y, [-1, *sizes[2:]])
        scores = g.Softmax(g.MatMul(y, g.Transpose(y, perm=[0, 2, 1])))
        y = g.Reshape(g.MatMul(scores, y), sizes)
    y = g.Transpose(g.Gather(y, [-1], axis=axis), perm=[at, *(n for n in range(4) if n != at)])
    g.Flatten(y)
    check(g, tmp_path, channels_first=False)


@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize(("kind", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
def test_recurrent(kind, gates, direction, tmp_path):
    g, ways = Sketch(5, 2), 1 + (direction == "bidirectional")
    weights = [g.random(ways, 3 * gates, n) for n in (2, 3)] + [g.random(ways, 6 * gates)]
    options = {"direction": direction, "hidden_size": 3}
    options |= {"linear_before_reset": 1} if kind == "GRU" else {}
    states, last = getattr(g, kind)(
        g.Transpose(g.x, perm=[1, 0, 2]), *weights, outputs=2, **options
    )
    g.Transpose(g.Concat(states, g.Unsqueeze(last, [0]), axis=0), perm=[2, 0, 1, 3])
    g.Flatten(g.nodes[-1].output[0])
    check(g, tmp_path)


@pytest.mark.parametrize(
    ("size", "stride", "pad", "added"), [(3, 2, 1, 1), (4, 2, 1, 0), (1, 3, 0, 2)]
)
@pytest.mark.parametrize("way", ["half_pixel", "align_corners"])
def test_ways_of_making_an_image_larger(size, stride, pad, added, way, tmp_path):
    g = Sketch(2, 3, 4)
    options = {"strides": [stride] * 2, "pads": [pad] * 4, "output_padding": [added] * 2}
    y = g.ConvTranspose(g.x, g.random(2, 3, size, size), g.random(3), **options)
    g.Resize(y, "", [1.0, 1, 3, 2], mode="linear", coordinate_transformation_mode=way)
    check(g, tmp_path, first=True)


@pytest.mark.parametrize("places", [-2, [[1]], [4, 2, 0], [[0, 1], [2, 3]], [[3, 3]]])
def test_gathering_evenly_spaced_places(places, tmp_path):
    g = Sketch(2, 5, 3)
    y = g.Gather(g.Transpose(g.x, perm=[3, 2, 0, 1]), places, axis=1)
    rank = 3 + np.ndim(places)
    g.Flatten(g.Transpose(y, perm=[rank - 2, *range(rank - 2), rank - 1]))
    check(g, tmp_path)


def test_only_what_the_file_ties_is_shared(tmp_path):
    g = Sketch(6)
    y, values = g.x, g.random(6, 6)
    tied, ones = g.name(values), g.name(np.ones(6))
    for W in (tied, tied, values):
        y = g.LayerNormalization(g.MatMul(y, W), ones)
    kinds = ["Shared", "LayerNorm", "Shared", "LayerNorm", "Dense", "LayerNorm"]
    assert names(check(g, tmp_path)) == kinds


@pytest.mark.parametrize("batch", [1, 2])
def test_a_fixed_batch_becomes_free(batch, tmp_path):
    g = Sketch(2, 3, 3, batch=batch)
    g.MatMul(g.Reshape(g.Conv(g.x, g.random(3, 2, 2, 2)), [batch, 12]), g.random(12, 2))
    net = check(g, tmp_path, first=True)
    assert names(net) == ["Conv2D", "Flatten", "Dense"]
    assert net.predict(np.ones((5, 3, 3, 2))).shape == (5, 2)


@pytest.mark.parametrize(
    ("shape", "first"),
    [((1, 6, 6), True), ((3, 5, 4), True), ((6, 6, 1), False), ((4, 4, 3), False)],
)
def test_images_that_go_straight_into_a_dense_layer(shape, first, tmp_path):
    g = Sketch(*shape)
    g.MatMul(g.Flatten(g.x), g.random(prod(shape), 2))
    check(g, tmp_path, first)
    check(g, tmp_path, not first, channels_first=not first)


def test_free_sizes_are_asked_for(tmp_path):
    g = Sketch(3, "height", "width")
    g.Flatten(g.GlobalAveragePool(g.Conv(g.x, g.random(4, 3, 3, 3))))
    path, x = g.save(tmp_path), g.random(2, 5, 7, 3).astype(np.float32)
    answer = evaluated_output(cr.from_onnx(path, input_shape=(5, 7, 3)), x)
    assert relative_error(answer, run(path, np.moveaxis(x, -1, 1))) < 1e-5
    with pytest.raises(ValueError, match=r"\(any, any, 3\); give their sizes as input_shape"):
        cr.from_onnx(path)
    with pytest.raises(ValueError, match=r"\(any, any, 3\), not input_shape=\(3, 5, 7\)"):
        cr.from_onnx(path, input_shape=(3, 5, 7))


def test_float64_stays_float64(tmp_path):
    g = Sketch(5, dtype=np.float64)
    g.Tanh(g.Mul(g.Gemm(g.x, g.random(5, 3), g.random(3)), 0.1234567890123))
    assert check(g, tmp_path, tolerance=1e-14).dtype == "float64"


def test_bytes_that_are_cast(tmp_path):
    g = Sketch(4, 5, 3, dtype=np.uint8)
    image = g.Cast(g.Transpose(g.x, perm=[0, 3, 1, 2]), to=TensorProto.FLOAT)
    g.Flatten(g.Conv(g.Div(image, g.CastLike(255, image)), g.random(2, 3, 2, 2)))
    check(g, tmp_path)


def test_repeating_by_expand(tmp_path):
    g = Sketch(5, 6, 2)
    sizes = g.Concat(g.Shape(g.x, end=1), [-1, 3, -1, -1], axis=0)
    ones = g.Expand(1, g.Shape(sizes))
    y = g.Expand(g.Unsqueeze(g.x, [2]), g.Where(g.Equal(sizes, g.Neg(ones)), ones, sizes))
    g.Reshape(y, [0, 15, 6, 2])
    assert check(g, tmp_path).layers == (cr.Upsample2D((3, 1)),)


def test_a_shape_that_is_cast_to_floats_divides_as_floats(tmp_path):
    g = Sketch(5)
    width = g.Gather(g.Cast(g.Shape(g.x), to=TensorProto.FLOAT), 1)
    g.Mul(g.x, g.Div(width, 2.0))
    assert check(g, tmp_path).layers == (cr.Rescale(2.5),)


def test_resize_by_sizes_with_channels_last(tmp_path):
    g = Sketch(5, 6, 2)
    sizes = g.Concat(g.Shape(g.x, end=1), [10, 18, 2], axis=0)
    g.Resize(g.x, "", "", sizes)
    assert check(g, tmp_path).layers == (cr.Upsample2D((2, 3)),)
