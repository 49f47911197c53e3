load("//tools/bazel:defs.bzl", "c_library")

package(default_visibility = ["//src:above_base"])

c_library(
    name = "util",
    hdrs = ["util.h"],
)

c_library(
    name = "base",
    srcs = [
        "arena.c",
        "buffer.c",
        "error.c",
        "table.c",
        "utf8.c",
        "warnings.c",
    ],
    hdrs = [
        "arena.h",
        "buffer.h",
        "error.h",
        "hand_over.h",
        "sums.h",
        "table.h",
        "utf8.h",
        "warnings.h",
    ],
    deps = [":util"],
)
