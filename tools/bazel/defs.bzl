"""The project's compiler flags, and macros that apply them."""

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")

WARNINGS = [
    "-Wall",
    "-Wextra",
    "-Wpedantic",
    "-Wshadow",
]

C_FLAGS = WARNINGS + [
    "-std=c11",
    "-D_GNU_SOURCE",
    "-D_FILE_OFFSET_BITS=64",
    "-U_TIME_BITS",
    "-funwind-tables",  # ARM's compilers leave them out of C
    "-g",
    "-Wmissing-prototypes",
    "-Wstrict-prototypes",
    "-Wvla",
]

# Bazel's default mode does not optimize, and another workspace would get a slow profiler unawares.
OPTIMIZED = select({
    "//tools/bazel:fastbuild": ["-O2"],
    "//conditions:default": [],
})

SMALL = select({
    "//tools/bazel:clang": ["-Oz"],
    "//conditions:default": ["-Os"],
})

# As gcc does at -O2. Unrolled loops would take the library over 1 MiB.
ROLLED = select({
    "//tools/bazel:clang": ["-fno-unroll-loops"],
    "//conditions:default": [],
})

LIBRARY_FLAGS = C_FLAGS + [
    "-fvisibility=hidden",
    # Whatever the workspace asks for. ThreadSanitizer takes a lock for each atomic, so a sampling
    # handler that it had instrumented could wait for the very code that it interrupted.
    "-fno-sanitize=thread",
]

def c_library(name, signal_safe = False, cold = False, copts = [], **attributes):
    """A part of the library.

    Args:
      name: the target's name.
      signal_safe: whether the sampling handler can reach it. The compiler then turns no loop into a
        call of libc, and a test checks its undefined symbols.
      cold: whether its speed matters little. It is then made small, because a host
        that locks its memory pays for all that it links.
      copts: more compiler flags.
      **attributes: passed to cc_library.
    """
    cc_library(
        name = name,
        copts = LIBRARY_FLAGS + (["-fno-builtin"] if signal_safe else []) + copts + OPTIMIZED + (SMALL if cold else ROLLED),
        linkstatic = True,
        **attributes
    )

def c_binary(name, copts = [], **attributes):
    cc_binary(name = name, copts = C_FLAGS + copts, **attributes)
