load("//tests:defs.bzl", "HOST_FLAGS")
load("//tools/bazel:defs.bzl", "c_binary")

c_binary(
    name = "soak",
    testonly = True,
    srcs = ["soak.c"],
    copts = HOST_FLAGS,
    data = [
        "//tests/hosts:apple.so",
        "//tests/hosts:melon.so",
    ],
    linkopts = ["-lm"],
    visibility = ["//tests:__pkg__"],
    deps = ["//tests/hosts:helpers"],
)
