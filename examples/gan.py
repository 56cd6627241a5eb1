"""A generative adversarial network learns to turn noise into points on a ring.

The discriminator learns to tell real points from the generator's, and the generator to fool it.
"""

import numpy as np

import chainrule as cr

STEPS, BATCH = 1000, 64
rng = np.random.default_rng(0)


def ring(count):
    angle, radius = rng.uniform(0, 2 * np.pi, count), rng.normal(2, 0.1, count)
    return np.stack([radius * np.cos(angle), radius * np.sin(angle)], axis=1)


hidden = [cr.Dense(32), cr.LeakyReLU(0.2)] * 2
generator = cr.Network([*hidden, cr.Dense(2)], input_shape=4)
discriminator = cr.Network([*hidden, cr.Dense(1), cr.Sigmoid()], input_shape=2, seed=1)

adam = cr.Adam(cr.Cosine(5e-3), betas=(0.5, 0.999))
judge = discriminator.trainer(adam, steps=STEPS)
forger = generator.trainer(adam, steps=STEPS, through=discriminator)

real, fake = np.ones(BATCH), np.zeros(BATCH)
for _ in range(STEPS):
    noise = rng.normal(size=(BATCH, 4))
    judge.step(np.vstack([ring(BATCH), generator.predict(noise)]), np.hstack([real, fake]))
    forger.step(noise, real)  # its points should be called real

x, y = generator.predict(rng.normal(size=(4000, 4))).T
on_ring = abs(np.hypot(x, y) - 2) < 0.3
sectors, _ = np.histogram(np.arctan2(y, x)[on_ring], bins=8, range=(-np.pi, np.pi))
print(
    f"share of points on the ring, and spread evenly: {np.minimum(sectors / 4000, 1 / 8).sum():.3f}"
)
