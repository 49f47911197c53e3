"""Lets Bazel 4 load its own Java toolchain package. Nothing here is built with Java."""

def _nothing(**_attributes):
    pass

java_binary = _nothing
java_import = _nothing
java_library = _nothing
java_runtime = _nothing
java_toolchain = _nothing
