"""An autoencoder squeezes each image of 784 pixels into 16 numbers, and draws it again."""

import numpy as np

import chainrule as cr
from chainrule.data import fashion_sample

images, _, test_images, _ = fashion_sample()
x, x_test = images[..., None] / 255, test_images[..., None] / 255

encoder = [
    cr.Conv2D(8, 3, stride=2, padding="same"),  # 14 × 14
    cr.ReLU(),
    cr.Conv2D(8, 3, stride=2, padding="same"),  # 7 × 7
    cr.ReLU(),
    cr.Flatten(),
    cr.Dense(16),
]
decoder = [
    cr.Dense(7 * 7 * 8),
    cr.ReLU(),
    cr.Reshape((7, 7, 8)),
    cr.Upsample2D(2),
    cr.Conv2D(8, 3, padding="same"),
    cr.ReLU(),
    cr.Upsample2D(2),
    cr.Conv2D(1, 3, padding="same"),
    cr.Sigmoid(),
]
net = cr.Network(encoder + decoder, input_shape=(28, 28, 1), loss="mse")
net.fit(x, x, epochs=5, optimizer=cr.Adam(cr.OneCycle(1e-2)))

coder = net.part(outputs="Z3")  # up to Dense(16), whose output has this name in net.summary()
print("the first image's code:", np.round(coder.predict(x_test[:1])[0], 1))

unexplained = net.evaluate(x_test, x_test)["loss"] / x_test.var(axis=0).mean()
print(f"share of the variance that is kept: {1 - unexplained:.3f}")
