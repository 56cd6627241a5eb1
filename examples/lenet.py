"""LeNet on the sample of Fashion-MNIST that comes with chainrule, saved and loaded again."""

import chainrule as cr
from chainrule.data import fashion_sample

x, y, x_test, y_test = fashion_sample()

net = cr.Network(
    [
        cr.Rescale(1 / 255),  # the images stay bytes in memory
        cr.Conv2D(6, 5, padding="same"),
        cr.ReLU(),
        cr.MaxPool2D(2),
        cr.Conv2D(16, 5),
        cr.ReLU(),
        cr.MaxPool2D(2),
        cr.Flatten(),
        cr.Dense(120),
        cr.ReLU(),
        cr.Dense(84),
        cr.ReLU(),
        cr.Dense(10),
        cr.Softmax(),
    ],
    input_shape=(28, 28, 1),
)
print(net.summary())
net.fit(x, y, epochs=10, batch_size=64, optimizer=cr.AdamW(cr.OneCycle(5e-3)))

net.save("lenet.safetensors")
loaded = cr.load("lenet.safetensors")
print(f"accuracy on new images: {loaded.evaluate(x_test, y_test)['accuracy']:.3f}")
