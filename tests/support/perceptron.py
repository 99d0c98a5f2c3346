"""A model of two kernels, whose work is easy to count."""

from tests.support.graph import Graph

# The first product by columns and the second by rows, which takes one sum over two ranks.
SPLIT_PERCEPTRON = ("--devices", 2, "--shard", "up=((1,1),(1,2))", "--shard", "down=((1,2),(2,1))")


def perceptron(activation="Relu"):
    g = Graph()
    hidden = g.MatMul(g.input("x", ["batch", 64]), g.weight(64, 256), name="up")
    hidden = g.node(activation, hidden, name="relu")
    return g.model(y=g.MatMul(hidden, g.weight(256, 64), name="down"))
