"""Runs the kernel's source as Python, which checks its indices and lets a fault be put in."""

import sys

import numpy as np

from dam_ibp.models.dam import relaxation, tail


def interpret_the_kernel(monkeypatch):
    tail.softplus(np.zeros(1))  # It stays compiled, and could not be from patched parts.
    monkeypatch.setattr(relaxation, "bound_nodes", relaxation.bound_nodes.__wrapped__)
    for name, module in list(sys.modules.items()):
        if name.startswith("dam_ibp.models.dam.kernel."):
            for key, value in vars(module).items():
                if hasattr(value, "py_func"):
                    monkeypatch.setattr(module, key, value.py_func)
