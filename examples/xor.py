"""XOR: the smallest problem that needs a hidden layer."""

import chainrule as cr

x = [[0, 0], [0, 1], [1, 0], [1, 1]]
y = [0, 1, 1, 0]

net = cr.Network([cr.Dense(4), cr.Tanh(), cr.Dense(1), cr.Sigmoid()], input_shape=2)
net.fit(x, y, epochs=2000, optimizer=cr.SGD(0.5))

for (a, b), (output,) in zip(x, net.predict(x), strict=True):
    print(f"{a} xor {b} = {output:.3f}")
print(f"accuracy: {net.evaluate(x, y)['accuracy']:.3f}")
