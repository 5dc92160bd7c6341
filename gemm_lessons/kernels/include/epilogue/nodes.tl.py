# The parts that an epilogue's tree is built from, as in nodes.cuh. Each works on a whole tile.
import triton
import triton.language as tl


# A matrix is its pointer and its two strides. A stride of 0 repeats one row or one column.
@triton.jit
def load(matrix, rows, cols, inside):
    return tl.load(matrix[0] + rows * matrix[1] + cols * matrix[2], inside).to(tl.float32)


@triton.jit
def store(matrix, x, rows, cols, inside):
    tl.store(matrix[0] + rows * matrix[1] + cols * matrix[2], x, inside)


# These keep a NaN.
@triton.jit
def maximum(x, y):
    return tl.where((x > y) | (x != x), x, y)


@triton.jit
def minimum(x, y):
    return tl.where((x < y) | (x != x), x, y)


@triton.jit
def exp(x):
    return tl.exp(x)


@triton.jit
def relu(x):
    return tl.where(x < 0.0, 0.0, x)


@triton.jit
def gelu(x):
    sqrt_half = 0.70710678
    return 0.5 * x * (1.0 + tl.erf(sqrt_half * x))


@triton.jit
def silu(x):
    return x * tl.sigmoid(x)


# (1 + tanh(y)) / 2 is sigmoid(2 y). functions.cuh explains the constants.
@triton.jit
def gelu_tanh(x):
    return x * tl.sigmoid(2.0 * 0.79788456 * (x + 0.044715 * x * x * x))
