load("//tools/bazel:defs.bzl", "c_library")

package(default_visibility = ["//src:above_profile"])

c_library(
    name = "profile",
    srcs = ["summary.c"],
    hdrs = [
        "profile.h",
        "summary.h",
    ],
    deps = ["//src/base"],
)

c_library(
    name = "collector",
    srcs = [
        "collector.c",
        "naming.c",
        "snapshot.c",
        "store.c",
        "totals.c",
    ],
    hdrs = [
        "collector.h",
        "naming.h",
        "snapshot.h",
        "store.h",
        "totals.h",
    ],
    deps = [
        ":profile",
        "//src/capture",
        "//src/modules:symbols",
    ],
)
