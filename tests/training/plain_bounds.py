"""The boxes that training sees, in NumPy float64, from the plain reference's weights."""

import numpy as np
from scipy.special import logsumexp, softmax

from tests.reference import deletions, softplus


def feed(layers, x):
    for kernel, bias in layers:
        x = softplus(x @ kernel + bias)
    return x


def affine(box, kernel, bias=0):
    lower, upper = box
    up, down = np.maximum(kernel, 0), np.minimum(kernel, 0)
    return np.array([lower @ up + upper @ down, upper @ up + lower @ down]) + bias


def hull(points):
    return np.array([np.min(points, 0), np.max(points, 0)])


def scaled(box, point, scale):
    return point + scale * (box - point)


class Pair:
    """A pair whose premise loses words. A box is an array of its lower and its upper end."""

    def __init__(self, plain, premise, hypothesis):
        self.plain, self.words = plain, len(premise.split())
        self.a, self.b = plain.embed(hypothesis.split()), plain.embed(premise.split())
        self.e = feed(plain.f, self.a) @ feed(plain.f, self.b).T
        self.g = feed(plain.g, np.hstack([softmax(self.e, 0).T @ self.a, self.b]))
        self.g_staying, self.g_reduced = np.split(plain.g[0][0], 2)
        self.h_v1, self.h_v2 = np.split(plain.h[0][0], 2)

    def kept(self, most):
        """The rows that each reduction leaves, NULL first."""
        rows = np.arange(self.words + 1)
        return [np.delete(rows, np.add(gone, 1)) for gone in deletions([False] * self.words, most)]

    def beta(self, rows):
        return softmax(self.e[:, rows], 1) @ self.b[rows]

    def summed(self, beta, v2):
        """H's first pre-activation, from boxes that have been through the first layers."""
        first = softplus(beta + self.a @ self.g_staying + self.plain.g[0][1])
        v1 = softplus(affine(first, *self.plain.g[1])).sum(1)
        return affine(v1, self.h_v1, self.plain.h[0][1]) + v2

    def paper_box(self, most=None, volume=1.0):
        if most == 1:
            beta = hull([self.beta(rows) for rows in self.kept(1)])
        else:
            beta = hull(self.b)[:, None]
        v2 = hull([self.g[rows].sum(0) for rows in self.kept(most)])
        beta, v2 = (scaled(box, box.mean(0), volume) for box in (beta, v2))
        return self.summed(affine(beta, self.g_reduced), affine(v2, self.h_v2))

    def tight_box(self):
        v2 = hull([self.g[rows].sum(0) @ self.h_v2 for rows in self.kept(None)])
        return self.summed(hull(self.b @ self.g_reduced)[:, None], v2)

    def geometric_box(self, progress):
        removed = (1 - progress) * self.g[1:].mean(0) + progress * self.g[1:].min(0)
        beta = self.beta(slice(None)) @ self.g_reduced
        point = self.summed(np.array([beta, beta]), (self.g.sum(0) - removed) @ self.h_v2)
        return scaled(self.paper_box(), point, 0.001 ** (1 - progress))

    def upper_confidence(self, box, label, fold=True):
        features = softplus(affine(softplus(box), *self.plain.h[1]))
        kernel, bias = self.plain.last
        if fold:
            margins = affine(features, kernel[:, [label]] - kernel, bias[label] - bias)[1]
        else:
            lower, upper = affine(features, kernel, bias)
            margins = upper[label] - lower
        return -logsumexp(-np.delete(margins, label))
