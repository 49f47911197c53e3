load("//tools/bazel:defs.bzl", "c_library")

package(default_visibility = ["//src:above_analysis"])

c_library(
    name = "analysis",
    srcs = [
        "make_parts.h",
        "missing_symbols.c",
        "ratios.c",
    ] + glob([
        "make_*.c",
        "*summary.c",
    ]),
    hdrs = [
        "make_profile.h",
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
        "diff_significance.c",
        "diff_significance.h",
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
