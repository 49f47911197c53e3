load("//tools/bazel:defs.bzl", "c_library")

package(default_visibility = ["//src:above_events"])

c_library(
    name = "api",
    visibility = ["//:__pkg__"],
)
