load("//tests:defs.bzl", "HOST_FLAGS", "gtest", "test_library")
load("//tools/bazel:defs.bzl", "c_binary", "c_library")

package(default_testonly = True)

c_library(
    name = "read_whole",
    hdrs = ["read_whole.h"],
    deps = ["//src/log"],
)

test_library(
    name = "logs",
    visibility = ["//tests:__subpackages__"],
    deps = [
        ":read_whole",
        "//src/export",
    ],
)

c_library(
    name = "fuzz_log",
    srcs = ["fuzz_log.c"],
    hdrs = ["fuzz_log.h"],
    linkopts = ["-lz"],
    visibility = ["//tests/fuzz:__pkg__"],
    deps = [
        ":read_whole",
        "//src/export",
        "//src/export:diff",
        "//src/sinks",
    ],
)

c_binary(
    name = "host",
    srcs = ["scenarios.c"],
    copts = HOST_FLAGS,
    deps = [
        "//tests/hosts:helpers",
        "//tests/hosts:main",
    ],
)

gtest(
    name = "format_test",
    data = glob(["version_1.*"]) + ["//docs"],
    deps = [
        ":fuzz_log",
        ":logs",
    ],
)

gtest(
    name = "diff_test",
    deps = [
        ":logs",
        "//src/export:diff",
    ],
)

gtest(
    name = "appending_test",
    data = [
        ":host",
        "//src/cli:pmcsdk",
    ],
)

gtest(
    name = "tool_test",
    data = ["//src/cli:pmcsdk"],
    deps = [":logs"],
)
