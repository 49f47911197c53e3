load("//tools/bazel:defs.bzl", "c_library")

package(default_visibility = ["//src:above_base"])

c_library(
    name = "util",
    hdrs = [
        "util.h",
        "which_libc.h",
        "wide_atomics.h",
    ],
)

c_library(
    name = "allocations",
    srcs = ["allocations.c"],
    signal_safe = True,
    deps = [":allocations_header"],
)

# The wrappers of malloc have only this of the library.
c_library(
    name = "allocations_header",
    hdrs = ["allocations.h"],
    deps = [":util"],
)

c_library(
    name = "base",
    srcs = [
        "arena.c",
        "ascii.c",
        "buffer.c",
        "error.c",
        "parse_units.c",
        "sort.c",
        "table.c",
        "utf8.c",
        "warnings.c",
    ],
    hdrs = [
        "arena.h",
        "ascii.h",
        "buffer.h",
        "error.h",
        "hand_over.h",
        "parse_units.h",
        "sort.h",
        "sums.h",
        "table.h",
        "utf8.h",
        "warnings.h",
    ],
    deps = [":util"],
)
