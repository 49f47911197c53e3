load("//tests:defs.bzl", "HOST_FLAGS", "gtest", "test_library")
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
    name = "live_test",
    deps = [
        ":support",
        "//:pmcsdk_http",
    ],
)

gtest(
    name = "pprof_test",
    deps = [
        "//src/export",
        "//tests/html:sketch",
    ],
)

gtest(
    name = "clients_test",
    data = [
        "host.c",
        ":host",
        "//packaging:tree",
        "//samples:bookshop_load",
        "//samples:bookshop_server",
    ],
    deps = [":support"],
)

c_binary(
    name = "tree_host",
    srcs = ["tree_host.c"],
    copts = HOST_FLAGS,
    deps = [
        "//:pmcsdk_http",
        "//tests/hosts:helpers",
        "//tests/hosts:main",
    ],
)

gtest(
    name = "tree_test",
    data = [
        ":tree_host",
        "//tests/hosts:apple.so",
    ],
    deps = [
        ":support",
        "//tests/log:logs",
    ],
)

gtest(
    name = "letters_test",
    deps = [
        "//src/runtime:rules",
        "//src/sinks",
        "//tests/model:made_epochs",
    ],
)
