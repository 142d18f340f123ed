"""The sets of edited texts that a verdict covers, with a file for each kind of edit."""
