load("//tests:defs.bzl", "HOST_FLAGS", "gtest")
load("//tools/bazel:defs.bzl", "c_binary")

package(default_testonly = True)

c_binary(
    name = "host",
    srcs = ["scenarios.c"],
    copts = HOST_FLAGS,
    deps = [
        "//src/capture",
        "//tests/hosts:helpers",
        "//tests/hosts:main",
    ],
)

gtest(
    name = "events_test",
    data = [":host"],
    deps = ["//tests/counters:support"],
)
