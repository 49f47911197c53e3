"""Macros for the tests."""

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_test")
load("//tools/bazel:defs.bzl", "C_FLAGS", "WARNINGS")

CXX_FLAGS = WARNINGS + [
    "-std=c++17",
    "-g1",
]

# The programs that are profiled have no frame pointers, and keep every call in the stack.
HOST_FLAGS = [
    "-g",
    "-fomit-frame-pointer",
    "-fno-optimize-sibling-calls",
]

def gtest(name, deps = [], tags = [], size = "medium", **attributes):
    """A GoogleTest binary, made from NAME.cc.

    Args:
      name: the target's name.
      deps: more dependencies.
      tags: more tags. None runs in Bazel's sandbox, whose namespaces hide what some are about.
      size: Bazel's size.
      **attributes: passed to cc_test.
    """
    cc_test(
        name = name,
        size = size,
        srcs = [name + ".cc"],
        copts = CXX_FLAGS + ["-O1"],
        linkopts = ["-lgtest_main"],
        linkstatic = True,
        tags = tags + ["no-sandbox"],
        deps = deps + ["//tests/support"],
        **attributes
    )

def plugin(name, srcs, copts = []):
    """A shared object for a host to load."""
    cc_binary(
        name = name,
        testonly = True,
        srcs = srcs,
        copts = C_FLAGS + HOST_FLAGS + copts,
        linkshared = True,
    )
