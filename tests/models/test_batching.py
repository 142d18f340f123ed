import numpy as np
import pytest

from dam_ibp.data.vectors import RandomVectors
from dam_ibp.models.dam.batching import SIDES, EncodedPairs, shuffled_steps, training_dataset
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
    groups = shuffled_steps(PAIRS, 1000, 10, np.random.default_rng(0))
    assert sorted(groups.ravel()) == list(range(1000))
    assert PAIRS.lengths[groups].max(1).mean() < 1.15 * PAIRS.lengths.mean()


def step(first, later=0, seed=0, batch_size=16, **options):
    batches = training_dataset(PAIRS, batch_size, seed, first, **options)
    return next(batches.skip(later).as_numpy_iterator())


def test_a_training_batch_is_that_of_its_seed_and_step_wherever_the_run_began():
    """An epoch has 63 steps."""
    group = shuffled_steps(PAIRS, 1000, 16, np.random.default_rng([7, 2]))[150 - 2 * 63]
    for first in (0, 70, 150):
        np.testing.assert_equal(step(first, 150 - first, seed=7), PAIRS.batch(group))
    np.testing.assert_equal(step(150, 1, seed=7, replicas=2), PAIRS.batch(group[8:]))


@pytest.mark.parametrize("few_shapes", [False, True])
def test_ids_stand_for_the_vectors_in_a_batch_that_is_cheap_to_send(few_shapes):
    whole, light = step(3, batch_size=128), step(3, 0, 0, 128, ids=True, few_shapes=few_shapes)
    assert sum(part.nbytes for part in light.values()) < 200_000
    for side in SIDES:
        spelt = PAIRS.vectors[light["ids"][light[side][light[side] > 0]] - 1]
        assert (spelt == whole["vectors"][whole[side][whole[side] > 0] - 1]).all()


def test_groups_cover_the_pairs_within_their_size():
    groups = list(PAIRS.groups(64, cells=5000))
    assert sorted(np.concatenate(groups)) == list(range(1000))
    assert max(len(g) * np.prod(PAIRS.lengths[g].max(0)) for g in groups) < 6000
