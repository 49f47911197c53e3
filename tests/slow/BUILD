load("//tests:defs.bzl", "HOST_FLAGS", "gtest")
load("//tools/bazel:defs.bzl", "c_binary")

package(default_testonly = True)

c_binary(
    name = "host",
    srcs = [
        "calls.c",
        "labels.c",
        "shared.h",
        "tasks.c",
    ],
    copts = HOST_FLAGS,
    deps = [
        "//tests/hosts:helpers",
        "//tests/hosts:main",
    ],
)

gtest(
    name = "slow_test",
    data = [
        ":host",
        "//src/cli:pmcsdk",
    ],
    tags = ["lock_free"],
)

gtest(
    name = "keeping_test",
    deps = [
        "//src/profile:collector",
        "//tests/log:logs",
    ],
)
