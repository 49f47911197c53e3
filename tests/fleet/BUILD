load("//tests:defs.bzl", "gtest", "test_library")
load("//tools/bazel:defs.bzl", "c_binary")

package(default_testonly = True)

test_library(
    name = "support",
    visibility = ["//tests/heap:__pkg__"],
    deps = ["//:pmcsdk"],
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
