"""Lets Bazel 7 load its own Java tools package."""

def _nothing(**_attributes):
    pass

py_binary = _nothing
py_library = _nothing
py_test = _nothing
