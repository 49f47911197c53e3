load("//tools/bazel:defs.bzl", "c_library")

package(default_visibility = ["//src:above_settings"])

c_library(
    name = "endpoint",
    hdrs = ["endpoint.h"],
    deps = ["//include:headers"],
)

c_library(
    name = "settings",
    srcs = glob(["*.c"]),
    hdrs = glob(
        ["*.h"],
        exclude = ["endpoint.h"],
    ),
    cold = True,
    deps = [
        ":endpoint",
        "//include:headers",
        "//src/capture:signal_safe",
        "//src/events",
        "//src/export",
        "//src/kern_iface",
    ],
)
