"""The experiments of Welbl et al. 2020, and ours beside them: `python -m dam_ibp.reproduce`."""
