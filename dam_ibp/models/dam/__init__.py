"""The decomposable attention model: its network, its bounds and its directory."""
