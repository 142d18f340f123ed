"""The guarded confidence of one example, in plain NumPy and float64, from its strings."""

import numpy as np
import regex
from scipy.special import expit, logsumexp, softmax


def words(text):
    return [word for word in regex.split(r"(?wV1)\b", text) if word.strip()]


def dense(layer, x):
    kernel, *bias = (np.float64(each) for each in layer.get_weights())
    x = x @ kernel + sum(bias)
    return np.maximum(x, 0) if layer.activation == "relu" else x


def rising(layer, x, context=None):
    kernel, bias, *gated = (np.float64(each) for each in layer.get_weights())
    x = x @ abs(kernel)
    if gated:
        gate, shift = np.split(context @ gated[0], 2, -1)
        x = x * 2 * expit(gate) + shift
    x = x + bias
    convex = np.arange(layer.units) < layer.units / 2
    return np.where(convex, np.maximum(x, 0), np.minimum(x, 0)) if layer.activate else x


def evidence(net, vectors, reduced, staying=None):
    b = np.float64(vectors.lookup([word.lower() for word in words(reduced)]))
    own = dense(net.word, dense(net.project, 8 * b))
    if staying is None:
        said = dense(net.compare, own)
        pooled = np.hstack([said.max(0), np.log1p(np.maximum(said, 0).sum(0))])
        return rising(net.classify, np.hstack([rising(net.hidden, pooled), pooled]))

    a = np.float64(vectors.lookup([word.lower() for word in words(staying)]))
    projected = dense(net.project, 8 * a)
    other, padded = dense(net.word, projected), np.pad(projected, [(1, 1), (0, 0)])
    context = other + dense(net.convolve, np.hstack([padded[:-2], projected, padded[2:]]))
    queries = (dense(net.key, other) + 0.3 * dense(net.query, context)).reshape(-1, 8, 24)
    learnt = np.einsum("ihd,jhd->ihj", queries, dense(net.key, own).reshape(-1, 8, 24)).max(-1)
    matches = np.column_stack([learnt * 0.5 / 24**0.5, 4 * (a @ b.T).max(1) - 2])
    answered = rising(net.match_second, rising(net.match_first, matches, context))
    aligned = softmax(0.25 * own @ other.T, 1) @ context
    said = dense(net.compare, dense(net.join, np.hstack([own, aligned, own * aligned])))
    pooled, gist = np.hstack([0.3 * answered.sum(0), 0.5 * said.max(0)]), 0.5 * context.max(0)
    return rising(net.classify, rising(net.hidden, pooled, gist), gist)


def logits(model, texts):
    """Those of the guarded model."""
    [logits], side, numbers = model.base.logits([texts]), model.evidence.side, model.ceiling
    label, ordered = logits.argmax(), (texts[side], *texts[:side], *texts[side + 1 :])
    found = evidence(model.evidence.network, model.evidence.vectors, *ordered)[label]
    ceiling = numbers.evidence_scale[label] * found + numbers.evidence_offset[label]
    count = len(words(texts[side]))
    ceiling += numbers.rate * np.log(count * min(1, count / numbers.short))
    rivals = np.delete(logits, label)
    own = numbers.base_scale[label] * (logits[label] - logsumexp(rivals))
    guarded = max(0.01, min(own + numbers.base_offset[label] - numbers.discount * ceiling, ceiling))
    return np.insert(rivals - rivals.max(), label, logsumexp(rivals - rivals.max()) + guarded)


def confidence(model, texts, target):
    """The log-odds that the guarded model gives the class `target`."""
    moved = logits(model, texts)
    return moved[target] - logsumexp(np.delete(moved, target))
