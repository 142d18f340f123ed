"""The figures of Welbl et al., Towards Verified Robustness under Text Deletion Interventions."""

METHODS = {
    "standard": "Standard",
    "augmentation": "Data augmentation",
    "adversarial_random": "Adversarial, random",
    "adversarial_beam": "Adversarial, beam",
    "entropy": "Entropy regularisation",
    "ibp": "IBP",
}

# Its recipe, by our flags. A model that was trained with any other value is marked as ours.
RECIPE = {
    "init_from": None,
    "warmup_steps": 0,
    "dropout": 0.2,
    "late_dropout": 0.2,
    "batch_size": 128,
    "learning_rate": 0.001,
    "decay_share": 0,
    "clip_norm": 0,
    "hinge": "probability",
    "bound": "ibp",
    "fold": False,
    "phase_in": "linear",
    "side": "premise",
    "max_deletions": None,
    "attack_pairs": None,
    "center_classes": False,
    "sign_share": 0,
    "first_class_weight": 1,
    "select_by": "paper_verified_accuracy",
}

# Percent: accuracy, verified accuracy, beam search.
TABLE_1 = {
    "snli_standard": (77.22, 2.83, 3.36),
    "snli_augmentation": (76.37, 5.09, 6.27),
    "snli_adversarial_random": (76.89, 1.79, 4.16),
    "snli_adversarial_beam": (76.09, 5.48, 23.76),
    "snli_entropy": (77.32, 5.82, 6.28),
    "snli_ibp": (75.51, 18.36, 19.26),
    "mnli_standard": (60.00, 7.77, 8.77),
    "mnli_augmentation": (62.02, 1.93, 4.26),
    "mnli_adversarial_random": (61.89, 2.60, 5.04),
    "mnli_adversarial_beam": (58.74, 0.45, 7.44),
    "mnli_entropy": (60.74, 8.83, 9.47),
    "mnli_ibp": (44.95, 17.44, 19.07),
}

# Seconds for 300 pairs, one at a time on a GPU.
TABLE_2 = {"none": 2, "ibp": 3, "beam": 505, "oracle": 45_674}

# Percent of SNLI pairs with at most 12 tokens: IBP, oracle, beam search.
TABLE_3 = {
    "snli_standard": (4.34, 5.13, 5.37),
    "snli_augmentation": (6.48, 8.59, 8.78),
    "snli_adversarial_random": (1.87, 6.88, 7.03),
    "snli_adversarial_beam": (5.13, 31.90, 32.14),
    "snli_entropy": (8.35, 8.90, 9.28),
    "snli_ibp": (19.29, 20.68, 20.94),
}

# For 20% of the test set, 78% or more of the premise can go.
FIGURE_2_POINT = (20, 78)
