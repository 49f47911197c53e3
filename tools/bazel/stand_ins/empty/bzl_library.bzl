"""Lets Bazel 7 load its own Java toolchain package."""

def bzl_library(**_attributes):
    pass
