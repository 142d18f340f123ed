"""What the forward passes in NumPy are made of."""

import numpy as np

# exp stops falling here, far below any rounding error and far above the slow subnormal numbers.
MIN_POWER = -200.0


def product(inputs: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    """`inputs @ kernel` as one product: NumPy would make one for each item of a batch."""
    rows = inputs.reshape(-1, len(kernel)) @ kernel
    return rows.reshape(*inputs.shape[:-1], kernel.shape[1])


def softplus(inputs: np.ndarray) -> np.ndarray:
    """Several times as quick as `np.logaddexp`, which takes one number at a time."""
    outputs = np.maximum(-np.abs(inputs), MIN_POWER)
    np.log1p(np.exp(outputs, out=outputs), out=outputs)
    outputs += np.maximum(inputs, 0)
    return outputs


def softmax(scores: np.ndarray) -> np.ndarray:
    """Over the last axis."""
    powers = np.exp(scores - scores.max(-1, keepdims=True, initial=-np.inf))
    return powers / powers.sum(-1, keepdims=True)
