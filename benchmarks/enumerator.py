"""The attention network on thousands of reductions at once, for the soundness campaign."""

import numpy as np


def softplus(x):
    return np.log1p(np.exp(x)) if x.max() < 700 else np.logaddexp(0, x)


def feed(layers, x):
    for kernel, bias in layers:
        x = softplus((x.reshape(-1, len(kernel)) @ kernel + bias).reshape(*x.shape[:-1], -1))
    return x


def softmax(scores):
    powers = np.exp(scores - scores.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def enumerate_logits(plain, pair, side, keep):
    """Logits for each row of `keep`. It shares no code with the package."""
    ordered = (lambda x, y: (x, y)) if side == "premise" else (lambda x, y: (y, x))
    reduced, staying = map(plain.embed, ordered(*pair))
    scores = feed(plain.f, staying) @ feed(plain.f, reduced).T
    compared = feed(plain.g, np.hstack(ordered(softmax(scores.T) @ staying, reduced)))
    (kernel, bias), second = plain.g
    staying_kernel, reduced_kernel = ordered(*np.split(kernel, 2))
    own, values = staying @ staying_kernel + bias, reduced @ reduced_kernel
    size, logits = max(80_000 // own.size, 1), []
    for part in np.split(np.insert(keep, 0, True, 1), range(size, len(keep), size)):
        weights = softmax(np.where(part[:, None], scores, -np.inf))
        first = (weights.reshape(-1, len(values)) @ values).reshape(len(part), *own.shape) + own
        sums = ordered(feed([second], softplus(first)).sum(1), part @ compared)
        logits.append(feed(plain.h, np.hstack(sums)) @ plain.last[0] + plain.last[1])
    return np.vstack(logits)
