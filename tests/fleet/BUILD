load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tests:defs.bzl", "CXX_FLAGS", "gtest")
load("//tools/bazel:defs.bzl", "c_binary")

package(default_testonly = True)

cc_library(
    name = "support",
    srcs = ["support.cc"],
    hdrs = ["support.h"],
    copts = CXX_FLAGS + ["-O1"],
    linkstatic = True,
    deps = [
        "//:pmcsdk",
        "//tests/support",
    ],
)

c_binary(
    name = "host",
    srcs = ["host.c"],
    deps = [
        "//:pmcsdk",
        "//:pmcsdk_http",
    ],
)

gtest(
    name = "windows_test",
    data = [":host"],
    deps = [":support"],
)

gtest(
    name = "metrics_test",
    deps = [
        ":support",
        "//src/export",
    ],
)

gtest(
    name = "http_test",
    data = [":host"],
    deps = [
        ":support",
        "//:pmcsdk_http",
    ],
)

gtest(
    name = "clients_test",
    data = [
        "host.c",
        "//packaging:tree",
        "//samples:bookshop_load",
        "//samples:bookshop_server",
    ],
    deps = [":support"],
)
