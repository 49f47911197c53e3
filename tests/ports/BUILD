load("//tests:defs.bzl", "HOST_FLAGS", "gtest")
load("//tools/bazel:defs.bzl", "c_binary")

package(default_testonly = True)

c_binary(
    name = "init",
    srcs = ["init.c"],
)

c_binary(
    name = "host",
    srcs = ["workloads.c"],
    copts = HOST_FLAGS,
    deps = [
        "//tests/hosts:assembly",
        "//tests/hosts:helpers",
        "//tests/hosts:main",
    ],
)

# build_users.sh compiles it. It is built here too, to be linted.
c_binary(
    name = "unmodified",
    srcs = ["unmodified.c"],
)

# It runs only in the guests of ./dev test-ports.
gtest(
    name = "pmu_test",
    data = [":host"],
    tags = ["manual"],
    deps = [
        "//:pmcsdk",
        "//tests/hosts:assembly",
    ],
)
