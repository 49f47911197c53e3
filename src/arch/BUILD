load("//tools/bazel:defs.bzl", "c_library")

package(default_visibility = ["//src:above_arch"])

c_library(
    name = "arch",
    srcs = select({"@platforms//cpu:x86_64": ["x86_64/port.c"]}),
    hdrs = ["arch.h"] + glob(["*/port.h"]),
    deps = ["//src/base:util"],
)
