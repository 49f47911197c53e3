load("//tools/bazel:defs.bzl", "c_library")

package(default_visibility = ["//src:above_analysis"])

c_library(
    name = "analysis",
    srcs = [
        "making_parts.h",
        "missing_symbols.c",
        "ratios.c",
    ] + glob([
        "making*.c",
        "*summary.c",
    ]),
    hdrs = [
        "making.h",
        "missing_symbols.h",
        "profile.h",
    ] + glob(["*summary.h"]),
    cold = True,
    deps = ["//src/model"],
)

c_library(
    name = "diff",
    srcs = [
        "diff.c",
        "diff_scopes.c",
        "judging.c",
        "judging.h",
        "regression.c",
    ],
    hdrs = ["diff.h"],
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
