import itertools

import numpy as np

from dam_ibp.data.vectors import RandomVectors
from dam_ibp.models.dam.batching import EncodedPairs, shuffled_groups
from tests import toy

VECTORS = RandomVectors.of_size(4)
TEXTS = [(p.split(), h.split(), 0) for p, h in toy.sentences(1000, 30)]
PAIRS = EncodedPairs(TEXTS, VECTORS)


def test_a_batch_spells_its_sentences():
    batch = PAIRS.batch(np.array([999, 3, 3]))
    for place, index in enumerate([999, 3, 3]):
        for side, tokens in zip(("premise", "hypothesis"), TEXTS[index], strict=False):
            rows = batch[side][place]
            assert (batch["vectors"][rows[rows > 0] - 1] == VECTORS.lookup(tokens)).all()


def test_an_epoch_has_every_pair_and_little_padding():
    groups = np.array(list(itertools.islice(shuffled_groups(PAIRS, 10, seed=0), 100)))
    assert sorted(groups.ravel()) == list(range(1000))
    assert PAIRS.lengths[groups].max(1).mean() < 1.15 * PAIRS.lengths.mean()


def test_a_step_depends_on_the_seed_and_its_number_alone():
    def step(seed, first, later):
        return next(itertools.islice(shuffled_groups(PAIRS, 16, seed, first), later, None)).tolist()

    assert step(0, 0, 150) == step(0, 70, 80) == step(0, 150, 0) != step(1, 0, 150)


def test_groups_cover_the_pairs_within_their_size():
    groups = list(PAIRS.groups(64, cells=5000))
    assert sorted(np.concatenate(groups)) == list(range(1000))
    assert max(len(g) * np.prod(PAIRS.lengths[g].max(0)) for g in groups) < 6000
