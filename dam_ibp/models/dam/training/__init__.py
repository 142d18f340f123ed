"""How the decomposable attention model is trained: its settings, objectives and constraints."""
