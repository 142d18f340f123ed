"""Vertex enumeration in plain probabilities, sharing no arithmetic with the package.

A network is multilinear in its nodes' weights, so every extreme lies where each node is at a vertex
of its set. Each node gets an array axis of its own, and broadcasting tries every combination.
"""

import itertools
import math
from types import SimpleNamespace

import numpy as np
from scipy import stats

from dam_ibp import credal

CLASS, CATEGORY, BINNED, NORMAL = range(4)
EDGES = [0.0, 0.1, 2.0]


def spec(kind, **fields):
    return SimpleNamespace(kind=kind, **{"children": [], **fields})


def build(node, built=None):
    """Returns the package's node for a description."""
    built = {} if built is None else built
    if id(node) not in built:
        children = [build(child, built) for child in node.children]
        built[id(node)] = {
            "sum": lambda: credal.Sum(children, node.weights),
            "product": lambda: credal.Product(children),
            "indicator": lambda: credal.Indicator(node.variable, node.value),
            "categorical": lambda: credal.Categorical(node.variable, node.weights),
            "histogram": lambda: credal.Histogram(node.variable, EDGES, node.weights),
            "gaussian": lambda: credal.Gaussian(node.variable, node.mean, node.std, node.radius),
        }[node.kind]()
    return built[id(node)]


def precise(*weights):
    return {"weights": weights, "vertices": [weights]}


def joint(root, row, classes, epsilon):
    """Returns S(class, row) at every combination of vertices, `[classes, combinations]`."""
    axes = {}

    def own_axis(node, values):
        return np.reshape(values, (-1,) + (1,) * axes.setdefault(id(node), len(axes)))

    def mix(node, values):
        corners = np.eye(len(values))
        vertices = [
            (1 - epsilon) * np.array(v) + epsilon * c for v in node.vertices for c in corners
        ]
        weights = np.unique(vertices, axis=0).T
        return sum(own_axis(node, w) * value for w, value in zip(weights, values, strict=True))

    def value(node, row):
        if node.kind == "sum":
            return mix(node, [value(child, row) for child in node.children])
        if node.kind == "product":
            return math.prod(value(child, row) for child in node.children)
        x = row[node.variable]
        if np.isnan(x):
            return 1.0
        if node.kind == "indicator":
            return float(x == node.value)
        if node.kind == "categorical":
            return mix(node, np.arange(len(node.vertices[0])) == x)
        if node.kind == "histogram":
            return mix(node, np.histogram([x], EDGES)[0] / np.diff(EDGES))
        low, high = node.mean - node.radius, node.mean + node.radius
        return own_axis(
            node, stats.norm.pdf(x, np.unique([low, high, np.clip(x, low, high)]), node.std)
        )

    values = np.broadcast_arrays(*(value(root, [label, *row[1:]]) for label in range(classes)))
    return np.reshape(values, (classes, -1))


def random_case(seed, share=False):
    """Returns a small network over the four kinds of variable, its classes, and some rows."""
    random = np.random.default_rng(seed)
    while True:
        classes = int(random.integers(2, 4))
        scope = [CLASS, *random.permutation([CATEGORY, BINNED, NORMAL])[: random.integers(1, 4)]]
        root = _random_node(random, scope, classes, 0, {} if share else None)
        network = credal.Network(build(root))
        suitable = network.sizes[CLASS] == classes and network.exact != share
        if suitable and 50 < _combinations(root) < 30_000:
            break
    rows = np.column_stack(
        [
            np.full(4, np.nan),
            random.integers(network.sizes.get(CATEGORY, 1), size=4),
            random.choice([0.0, 0.05, 0.1, 1.0, 2.0], size=4),
            random.normal(size=4) / 2,
        ]
    )
    rows[random.random(rows.shape) < 0.2] = np.nan
    return root, network, classes, rows[:, : max(scope) + 1]


def _random_node(random, scope, classes, depth, pool):
    key = frozenset(scope)
    if pool and key in pool and random.random() < 0.6:
        return pool[key]
    if depth < 3 and random.random() < (0.6 if len(scope) > 1 else 0.15):
        size = 2 + (random.random() < 0.2)
        children = [_random_node(random, scope, classes, depth + 1, pool) for _ in range(size)]
        node = spec("sum", children=children, **_random_weights(random, size))
    elif len(scope) > 1:
        parts = np.split(random.permutation(scope), [random.integers(1, len(scope))])
        children = [_random_node(random, part, classes, depth + 1, pool) for part in parts]
        node = spec("product", children=children)
    else:
        node = _random_leaf(random, scope[0], classes)
    if pool is not None:
        pool[key] = node
    return node


def _random_leaf(random, variable, classes):
    if variable == NORMAL:
        mean, std, radius = random.normal(), random.uniform(0.2, 1), random.choice([0, 0.1])
        return spec("gaussian", variable=variable, mean=mean, std=std, radius=radius)
    if variable == BINNED:
        return spec("histogram", variable=variable, **_random_weights(random, 2))
    size = classes if variable == CLASS else 2
    if random.random() < 0.5:
        return spec("indicator", variable=variable, value=random.integers(size))
    return spec("categorical", variable=variable, **_random_weights(random, size))


def _random_weights(random, size):
    centre = random.dirichlet(np.ones(size))
    kind = random.choice(["precise", "precise", "zero", "contaminated", "intervals", "vertices"])
    if kind == "precise":
        return precise(*centre)
    if kind == "zero":
        return precise(0, *random.dirichlet(np.ones(size - 1)))
    if kind == "contaminated":
        vertices = 0.95 * centre + 0.05 * np.eye(size)
        return {"weights": credal.contaminated(centre, 0.05), "vertices": vertices}
    if kind == "vertices":
        vertices = 0.8 * centre + 0.2 * random.dirichlet(np.ones(size), 2)
        return {"weights": credal.Vertices(vertices), "vertices": vertices}
    lower = np.maximum(centre - random.uniform(0, 0.1, size), 0)
    upper = np.minimum(centre + random.uniform(0, 0.1, size), 1)
    return {"weights": credal.Intervals(lower, upper), "vertices": _box_vertices(lower, upper)}


def _box_vertices(lower, upper):
    """At a vertex, all the weights but one are at an end of their interval."""
    found = []
    for free in range(len(lower)):
        for corner in map(np.array, itertools.product(*zip(lower, upper, strict=True))):
            corner[free] = 1 - np.delete(corner, free).sum()
            if lower[free] - 1e-15 <= corner[free] <= upper[free] + 1e-15:
                found.append(corner)
    return np.unique(found, axis=0)


def _combinations(node):
    own = np.size(node.vertices) if hasattr(node, "vertices") else 1 + 2 * (node.kind == "gaussian")
    return own * math.prod(map(_combinations, node.children))


def least_expectation(network, rows, variable, utility, epsilon):
    """What the network's own pass finds for the least `sum_x utility[x] S(x, row)`."""

    def query(evidence):
        utilities = np.reshape(utility, (-1, 1, 1))
        gain, loss = network.start(evidence, epsilon).minimum(network.root, variable, utilities)
        return (np.exp(gain) - np.exp(loss))[0]

    return network.map(rows, query, variable)
