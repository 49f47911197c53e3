load("//tools/bazel:defs.bzl", "c_binary")

c_binary(
    name = "pmcsdk",
    srcs = glob([
        "*.c",
        "*.h",
    ]),
    data = ["//:libpmcsdk.so"],
    visibility = ["//visibility:public"],
    deps = ["//src/runtime:settings"],
)
