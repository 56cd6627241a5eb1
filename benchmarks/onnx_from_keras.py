"""Export small Keras networks, as fixtures of the ONNX tests. Needs tensorflow and tf2onnx.

Beside each file goes an .npz with an input ``x`` and Keras's output ``y``.
"""

import argparse
from pathlib import Path

import keras
import numpy as np
from keras import layers


def resnet():
    image = keras.Input((18, 16, 3))
    x = layers.Rescaling(0.5, 0.1)(image)
    x = layers.Conv2D(4, 5, 2)(layers.ZeroPadding2D(2)(x))
    x = layers.ReLU()(layers.BatchNormalization()(x))
    x = layers.MaxPooling2D(3, 2)(layers.ZeroPadding2D(1)(x))
    for filters, stride in ((4, 1), (6, 2)):
        main = layers.Conv2D(filters, 3, stride, "same", use_bias=False)(x)
        main = layers.Activation("relu")(layers.BatchNormalization()(main))
        main = layers.BatchNormalization()(layers.SeparableConv2D(filters, 3, padding="same")(main))
        skip = x if stride == 1 else layers.Conv2D(filters, 1, stride)(x)
        x = layers.ReLU(6)(layers.Add()([main, skip]))
    return keras.Model(image, layers.Dense(4, "softmax")(layers.GlobalAveragePooling2D()(x)))


def networks():
    def stack(shape, *parts):
        return keras.Sequential([keras.Input(shape), *parts])

    # fmt: off
    yield "dense", stack(
        (5,), layers.Dense(8, "gelu"), layers.BatchNormalization(), layers.Dropout(0.2),
        layers.Dense(7, "silu"), layers.LayerNormalization(), layers.Dense(6, "elu"),
        layers.Dense(5, "selu"), layers.LeakyReLU(), layers.Dense(4), layers.PReLU(),
        layers.Dense(1, "sigmoid"),
    )
    yield "convnet", stack(
        (12, 14, 1), layers.Conv2D(3, 3, activation="relu"), layers.MaxPooling2D(),
        layers.BatchNormalization(), layers.Conv2D(4, 2, padding="same", activation="tanh"),
        layers.LayerNormalization(), layers.AveragePooling2D(2, padding="same"), layers.Dense(2),
        layers.Flatten(), layers.Dense(3, "softmax"),
    )
    yield "resnet", resnet()
    yield "signal", stack(
        (21, 2), layers.Conv1D(4, 3, padding="causal", dilation_rate=2, activation="relu"),
        layers.MaxPooling1D(), layers.Dense(3, "tanh"), layers.Conv1D(5, 3, 2),
        layers.GlobalMaxPooling1D(), layers.Dense(2),
    )
    yield "autoencoder", stack(
        (6, 8, 3), layers.Flatten(), layers.Dense(3, "softplus"), layers.Dense(24),
        layers.Reshape((3, 4, 2)), layers.UpSampling2D(),
        layers.Conv2D(3, 3, padding="same", activation="sigmoid"),
    )
    # fmt: on


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the tests, tests/onnx_files/exported")
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    keras.utils.set_random_seed(0)
    rng = np.random.default_rng(0)
    for name, net in networks():
        for weight in net.weights:
            if weight.ndim == 1:  # off its first value, where a mix-up would go unnoticed
                weight.assign(weight + rng.uniform(-0.3, 0.3, weight.shape))
        x = rng.standard_normal((3, *net.input_shape[1:]), np.float32)
        np.savez(folder / f"keras-{name}.npz", x=x, y=keras.ops.convert_to_numpy(net(x)))
        net.export(str(folder / f"keras-{name}.tf2onnx.onnx"), format="onnx", verbose=False)


if __name__ == "__main__":
    main()
