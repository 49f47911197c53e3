load("//tools/bazel:defs.bzl", "c_library")

package(default_visibility = ["//src:above_signals"])

c_library(
    name = "signals",
    srcs = glob(["*.c"]),
    hdrs = glob(["*.h"]),
    cold = True,
    deps = [
        "//src/capture",
        "//src/settings",
    ],
    alwayslink = True,
)
