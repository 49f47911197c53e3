"""Macros for the tests."""

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")
load("//tools/bazel:defs.bzl", "C_FLAGS", "WARNINGS")
load(":suites.bzl", "suites_of")

CXX_FLAGS = WARNINGS + [
    "-std=c++17",
    "-g1",
    "-Wno-missing-field-initializers",  # a test gives only the members that it is about
]

# Tests mostly wait for the programs that they run, and take several times as long to optimize.
UNOPTIMIZED_FLAGS = CXX_FLAGS + [
    "-O0",
    "-g0",
    "-U_FORTIFY_SOURCE",
]

TEST_FLAGS = UNOPTIMIZED_FLAGS + ["-include$(BINDIR)/tests/support/precompiled.h"]

# The programs that are profiled have no frame pointers, and keep every call in the stack.
HOST_FLAGS = [
    "-g",
    "-fomit-frame-pointer",
    "-fno-optimize-sibling-calls",
]

def gtest(name, srcs = None, deps = [], tags = [], size = "medium", optimized = False, **attributes):
    """A GoogleTest binary.

    Args:
      name: the target's name.
      srcs: its sources, if they are not NAME.cc.
      deps: more dependencies.
      tags: more tags. None runs in Bazel's sandbox, whose namespaces hide what some are about.
      size: Bazel's size.
      optimized: for the rare test whose own code computes for seconds.
      **attributes: passed to cc_test.
    """
    cc_test(
        name = name,
        size = size,
        srcs = srcs or [name + ".cc"],
        copts = CXX_FLAGS + ["-O1"] if optimized else TEST_FLAGS,
        linkopts = ["-lgtest_main"],
        linkstatic = True,
        tags = tags + ["no-sandbox"] + suites_of(native.package_name() + ":" + name),
        deps = deps + ["//tests/support"],
        **attributes
    )

def test_library(name, deps = [], **attributes):
    """What several tests share, made from NAME.cc and NAME.h."""
    cc_library(
        name = name,
        srcs = [name + ".cc"],
        hdrs = [name + ".h"],
        copts = TEST_FLAGS,
        linkstatic = True,
        deps = deps + ["//tests/support"],
        **attributes
    )

def plugin(name, srcs, copts = [], **attributes):
    """A shared object for a host to load."""
    cc_binary(
        name = name,
        testonly = True,
        srcs = srcs,
        copts = C_FLAGS + HOST_FLAGS + copts,
        linkshared = True,
        **attributes
    )
