load("//tools/bazel:defs.bzl", "c_library")

c_library(
    name = "counting",
    srcs = ["commands.c"],
    hdrs = ["commands.h"],
    visibility = ["//src/cli:__pkg__"],
    deps = ["//src/cli:tool"],
)
