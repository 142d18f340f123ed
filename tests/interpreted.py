"""Runs the kernel's source as Python, which checks its indices and lets a fault be put in."""

import sys

from dam_ibp.data.examples import Example
from dam_ibp.models.dam.kernel import bound
from dam_ibp.verify.options import Options
from tests import toy


def interpret_the_kernel(monkeypatch):
    # Scoring stays compiled, and could not be from patched parts.
    [[encoded]] = toy.classifier().encode([Example(("a man", "a dog"))], Options("none"))
    encoded.read(["man"])
    monkeypatch.setattr(bound, "bound_nodes", bound.bound_nodes.__wrapped__)
    for name, module in list(sys.modules.items()):
        if name.startswith("dam_ibp.models.dam.kernel."):
            for key, value in vars(module).items():
                if hasattr(value, "py_func"):
                    monkeypatch.setattr(module, key, value.py_func)
