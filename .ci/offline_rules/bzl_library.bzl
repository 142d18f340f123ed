"""Bazel loads this for its Java toolchains, which nothing here uses."""

def bzl_library(**_):
    pass
