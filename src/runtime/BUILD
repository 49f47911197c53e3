load("//tools/bazel:defs.bzl", "c_library")

package(default_visibility = ["//src:above_runtime"])

c_library(
    name = "episodes",
    hdrs = ["episodes.h"],
    deps = ["//src/base"],
)

c_library(
    name = "runtime",
    srcs = glob(["*.c"]),
    hdrs = glob(
        ["*.h"],
        exclude = ["episodes.h"],
    ),
    deps = [
        ":episodes",
        "//src/analysis:readable",
        "//src/events:call",
        "//src/producers",
        "//src/signals",
        "//src/sinks",
    ],
    alwayslink = True,
)
