load("//tests:defs.bzl", "HOST_FLAGS", "gtest", "plugin", "test_library")
load("//tools/bazel:defs.bzl", "c_binary")

package(default_testonly = True)

plugin(
    name = "subject.so",
    srcs = [
        "subject.c",
        "subject.h",
    ],
    linkopts = ["-Wl,--build-id"],
)

c_binary(
    name = "host",
    srcs = [
        "host.c",
        "subject.c",
        "subject.h",
    ],
    copts = HOST_FLAGS,
    linkopts = ["-Wl,--build-id"],
    deps = ["//:pmcsdk"],
)

test_library(
    name = "naming",
    data = [":subject.so"],
    textual_hdrs = ["subject.h"],
    deps = ["//src/symbols"],
)

gtest(
    name = "symbols_test",
    srcs = [
        "helper_test.cc",
        "modules_test.cc",
        "symbols_test.cc",
    ],
    data = [
        ":host",
        "//src/cli:pmcsdk",
    ],
    deps = [":naming"],
)

gtest(
    name = "reading_test",
    data = ["//packaging:tree"],
)
