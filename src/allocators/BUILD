load("//tools/bazel:defs.bzl", "c_library")

# They run before any sanitizer is ready, and must not be turned into calls of one another.
c_library(
    name = "allocators",
    srcs = glob([
        "*.c",
        "*.h",
    ]),
    copts = [
        "-O2",
        "-fno-builtin",
        "-fno-lto",
        "-fno-sanitize=all",
    ],
    visibility = [
        "//:__pkg__",
        "//packaging:__pkg__",
    ],
    deps = ["//src/base:allocations_header"],
    alwayslink = True,
)
