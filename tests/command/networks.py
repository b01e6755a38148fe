"""Small networks that between them use every supported operator. Each takes a 1×2×2 input."""

import numpy as np
from support import Net, ints


def widen(net, channels=4, activation="Relu"):
    """A first convolution that turns the 2×2 input into 5×5."""
    net.then("Conv", net.random(channels, 1, 2, 2), net.random(channels), pads=[2, 2, 2, 2])
    return net.then(activation)


def dense(activation, **attributes):
    def build(net):
        net.then("Flatten").then("Gemm", net.random(8, 4), net.random(8), transB=1)
        net.then(activation, **attributes).then("MatMul", net.random(8, 6))
        return net.then("Add", net.random(6)).then(activation, **attributes)

    return build


def conv(kernel=(4, 4, 2, 2), **attributes):
    def build(net):
        weights = net.random(*kernel) / 2
        return widen(net).then("Conv", weights, net.random(kernel[0]), **attributes).then("Relu")

    return build


def pool(op, activation="Relu", **attributes):
    return lambda net: widen(net, activation=activation).then(op, **attributes).then("Tanh")


def pad(mode, *value):
    def build(net):
        widen(net).then("Pad", ints(0, 0, 1, 0, 0, 0, 2, 1), *value, mode=mode)
        return net.then("Conv", net.random(2, 4, 3, 3) / 3, strides=[2, 2]).then("Relu")

    return build


def normalise(net, channels):
    statistics = [net.random(channels) for _ in range(3)]
    return net.then("BatchNormalization", *statistics, net.random(channels) ** 2 + 0.5)


def batch_norm(net):
    normalise(normalise(net, 1).then("Conv", net.random(3, 1, 1, 2)), 3).then("Relu")
    return normalise(net, 3).then("Dropout").then("Identity")


def arithmetic(net):
    net.then("Sub", net.random(1, 2, 1)).then("Div", net.random(2) + 3)
    widen(net).then("Conv", net.random(2, 4, 1, 1)).then("Mul", net.random(5, 5))
    net.node("Sub", net.random(2, 1, 1), net.last)
    return net.then("Relu").then("Add", net.random(1))


def residual(net):
    skip = widen(net).last
    net.then("Conv", net.random(4, 4, 3, 3) / 4, pads=[1, 1, 1, 1]).then("Relu")
    inner = net.then("Conv", net.random(4, 4, 1, 1)).then("Add", skip).then("Relu").last
    return net.then("Add", inner).then("Sub", skip).then("Relu")


def channels_last(net):
    widen(net).then("Transpose", perm=[0, 2, 3, 1]).then("MatMul", net.random(4, 3)).then("Relu")
    return net.then("Transpose", perm=[0, 3, 2, 1]).then("Conv", net.random(2, 3, 2, 3) / 2)


def shape_arithmetic(net):
    image = widen(net).last
    batch = net.node("Gather", net.node("Shape", image), np.array(0, np.int64))
    target = net.node("Concat", net.node("Unsqueeze", batch, ints(0)), ints(2, -1), axis=0)
    net.node("Reshape", image, net.node("Cast", target, to=7))
    net.then("Slice", ints(-2), ints(-(2**63)), ints(2), ints(-3))
    return net.then("Conv", net.random(3, 2, 4), strides=[3]).then("Relu")


def scaled_gemm(net):
    net.then("Reshape", ints(0, -1)).then(
        "Gemm", net.random(4, 7), net.random(1), alpha=0.3, beta=-2.0
    )
    return net.then("Relu")


def number(value):
    return np.array(value, np.float32)


def silu(net, z):
    net.node("Mul", z, net.node("Sigmoid", z))


def gelu_erf(net, z):
    net.node("Erf", net.node("Div", z, number(2**0.5)))
    net.then("Add", number(1)).then("Mul", z).then("Mul", number(0.5))


def gelu_tanh(net, z):
    net.node("Mul", number(0.044715), net.node("Pow", z, number(3)))
    net.then("Add", z).then("Mul", number((2 / np.pi) ** 0.5)).then("Tanh").then("Add", number(1))
    net.node("Mul", net.last, net.node("Mul", z, number(0.5)))


SPELLINGS = {
    "silu": silu,
    "gelu-erf": gelu_erf,
    "gelu-tanh": gelu_tanh,
    "hard-swish": lambda net, z: net.then("HardSwish"),
    "clip": lambda net, z: net.then("Clip", number(0.3), number(1.5)),
    "clip-from-zero": lambda net, z: net.then("Clip", number(0), number(2)),
}


def spelled(activate):
    """Two dense layers, with an activation that `activate(net, z)` writes in other operators."""

    def build(net):
        activate(net, net.then("Flatten").then("Gemm", net.random(4, 8), net.random(8)).last)
        activate(net, net.then("Gemm", net.random(8, 6) / 2, net.random(6)).last)
        return net

    return build


def joined(net):
    first = widen(net, 2).last
    second = net.then("Conv", net.random(3, 2, 3, 3) / 3, pads=[1, 1, 1, 1]).then("Relu").last
    net.node("Concat", first, second, first, axis=1)
    net.then("Conv", net.random(2, 7, 3, 3) / 4, strides=[2, 2]).then("Relu")
    net.node("Concat", net.last, net.node("Concat", "x", net.node("Neg", "x"), axis=1), axis=-1)
    return net


NETWORKS = {
    "relu": dense("Relu"),
    "leaky": dense("LeakyRelu", alpha=0.2),
    "steep-leaky": dense("LeakyRelu", alpha=1.5),
    "elu": dense("Elu"),
    "steep-elu": dense("Elu", alpha=1.7),
    "sigmoid": dense("Sigmoid"),
    "tanh": dense("Tanh"),
    **{name: spelled(activate) for name, activate in SPELLINGS.items()},
    "concat": joined,
    "stride": conv(strides=[2, 1], pads=[1, 0, 0, 1]),
    "dilation": conv(dilations=[2, 3]),
    "groups": conv((6, 2, 2, 2), group=2),
    "depthwise": conv((4, 1, 3, 3), group=4, pads=[1, 1, 1, 1]),
    "same-lower": conv(auto_pad="SAME_LOWER", strides=[2, 2]),
    "same-upper": conv(auto_pad="SAME_UPPER"),
    "max": pool("MaxPool", kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1),
    "max-overlap": pool("MaxPool", "Identity", kernel_shape=[3, 3], pads=[1, 1, 1, 1]),
    "average": pool("AveragePool", kernel_shape=[3, 2], pads=[1, 1, 1, 0]),
    "average-padding": pool(
        "AveragePool", kernel_shape=[3, 3], strides=[3, 3], pads=[1] * 4, count_include_pad=1
    ),
    "average-ceil": pool("AveragePool", kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1),
    "global-average": pool("GlobalAveragePool"),
    "global-max": pool("GlobalMaxPool"),
    "mean": pool("ReduceMean", axes=[-1, 2], keepdims=0),
    "pad-zero": pad("constant"),
    "pad-value": pad("constant", np.array(0.7, np.float32)),
    "pad-reflect": pad("reflect"),
    "pad-edge": pad("edge"),
    "batch-norm": batch_norm,
    "arithmetic": arithmetic,
    "residual": residual,
    "channels-last": channels_last,
    "shape-arithmetic": shape_arithmetic,
    "scaled-gemm": scaled_gemm,
}


def build(name, seed=0, classes=3):
    return NETWORKS[name](Net([1, 2, 2], seed=seed)).head(classes)
