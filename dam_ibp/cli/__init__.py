"""Flags to configs, messages and exit codes. Nothing else reads a flag, prints or exits."""
