load("//tools/bazel:defs.bzl", "c_library")

package(default_visibility = ["//src:above_profile"])

c_library(
    name = "profile",
    srcs = [
        "ratios.c",
        "regression.c",
    ] + glob(["*summary.c"]),
    hdrs = [
        "diff.h",
        "profile.h",
    ] + glob(["*summary.h"]),
    deps = ["//src/base"],
)

c_library(
    name = "diff",
    srcs = ["diff.c"],
    linkopts = ["-lm"],
    deps = [":profile"],
)

c_library(
    name = "builder",
    srcs = [
        "builder.c",
        "builder_parts.h",
        "filter.c",
        "finish.c",
        "finish_code.c",
        "finish_scopes.c",
        "readable.c",
    ],
    hdrs = [
        "builder.h",
        "filter.h",
        "readable.h",
    ],
    deps = [
        ":profile",
        "//src/modules:symbols",
    ],
)

c_library(
    name = "collector",
    srcs = [
        "collector.c",
        "marks.c",
        "naming.c",
        "store.c",
        "totals.c",
    ],
    hdrs = [
        "collector.h",
        "marks.h",
        "naming.h",
        "store.h",
        "totals.h",
    ],
    deps = [
        ":profile",
        "//src/capture",
        "//src/events",
        "//src/modules:symbols",
    ],
)
