"""A U-Net marks the pixels of a faint disc in a noisy image.

The way down finds where the disc is. A skip connection hands the fine detail to the way up.
"""

import numpy as np

import chainrule as cr

rng = np.random.default_rng(0)
rows, columns = np.mgrid[:16, :16]
top, left, radius = rng.uniform([4, 4, 2], [12, 12, 5], (1200, 3)).T[..., None, None]
masks = np.hypot(rows - top, columns - left) < radius
images = masks + rng.normal(0, 0.5, masks.shape)


def convolve(x, filters):
    return cr.ReLU()(cr.Conv2D(filters, 3, padding="same")(x))


image = cr.Input((16, 16, 1))
fine = convolve(image, 4)
coarse = convolve(cr.MaxPool2D(2)(fine), 8)
enlarged = cr.ConvTranspose2D(4, 2, stride=2)(coarse)
joined = convolve(cr.concat([enlarged, fine]), 4)
net = cr.Network.from_graph(image, cr.Sigmoid()(cr.Conv2D(1, 1)(joined)))
print(net.summary())

net.fit(images[:1000], masks[:1000], epochs=10, optimizer=cr.Adam(cr.OneCycle(2e-2)))
found, true = net.predict(images[1000:])[..., 0] > 0.5, masks[1000:]
print(f"Dice score on new images: {2 * (found & true).sum() / (found.sum() + true.sum()):.3f}")
