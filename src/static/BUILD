load("//tools/bazel:defs.bzl", "c_library")

c_library(
    name = "static",
    srcs = [
        "loader.c",
        "loader.h",
    ],
    copts = ["-fno-lto"],
    visibility = ["//packaging:__pkg__"],
    deps = ["//src/unwind"],
)
