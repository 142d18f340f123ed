"""The decomposable attention model, and the directory that holds a trained one."""
