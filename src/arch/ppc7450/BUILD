load("//tools/bazel:defs.bzl", "c_library")

# Built for every CPU, so that any machine can list and encode these events.
c_library(
    name = "ppc7450",
    srcs = [
        "encode.c",
        "table.c",
    ],
    hdrs = ["events.h"],
    visibility = ["//src:above_arch"],
    deps = ["//src/base"],
)
