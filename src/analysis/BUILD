load("//tools/bazel:defs.bzl", "c_library")

package(default_visibility = ["//src:above_analysis"])

c_library(
    name = "analysis",
    srcs = [
        "making_parts.h",
        "ratios.c",
        "regression.c",
    ] + glob([
        "making*.c",
        "*summary.c",
    ]),
    hdrs = [
        "diff.h",
        "making.h",
        "profile.h",
    ] + glob(["*summary.h"]),
    cold = True,
    deps = ["//src/model"],
)

c_library(
    name = "diff",
    srcs = ["diff.c"],
    linkopts = ["-lm"],
    deps = [":analysis"],
)

c_library(
    name = "readable",
    srcs = ["readable.c"],
    hdrs = ["readable.h"],
    deps = [
        ":analysis",
        "//src/symbols:demangle",
    ],
)
