load("@rules_cc//cc:defs.bzl", "cc_binary")
load("@rules_shell//shell:sh_binary.bzl", "sh_binary")
load("//tools/bazel:defs.bzl", "WARNINGS", "c_binary")

package(default_visibility = [
    "//bench:__pkg__",
    "//tests:__subpackages__",
])

exports_files([
    "bookshop/audit.c",
    "first.c",
])

filegroup(
    name = "bookshop_sources",
    srcs = glob([
        "bookshop/*.c",
        "bookshop/*.h",
    ]),
)

c_binary(
    name = "first",
    srcs = ["first.c"],
    deps = ["//:pmcsdk"],
)

c_binary(
    name = "prefork",
    srcs = ["prefork.c"],
    deps = ["//:pmcsdk"],
)

cc_binary(
    name = "coroutines",
    srcs = ["coroutines.cc"],
    copts = WARNINGS + [
        "-std=c++20",
        "-g",
    ],
    deps = ["//:pmcsdk"],
)

c_binary(
    name = "bookshop_server",
    srcs = [
        "bookshop/audit.c",
        "bookshop/audit.h",
        "bookshop/catalog.c",
        "bookshop/catalog.h",
        "bookshop/server.c",
        "bookshop/session.c",
        "bookshop/session.h",
    ],
    linkopts = [
        "-lmicrohttpd",
        "-lsqlite3",
    ],
    deps = [
        "//:pmcsdk_heap",
        "//:pmcsdk_http",
    ],
)

c_binary(
    name = "bookshop_load",
    srcs = ["bookshop/load.c"],
    linkopts = ["-pthread"],
)

sh_binary(
    name = "demo",
    srcs = ["bookshop/demo.sh"],
    data = [
        ":bookshop_load",
        ":bookshop_server",
    ],
)
