load("//tools/bazel:defs.bzl", "c_library")

c_library(
    name = "http",
    srcs = [
        "client.h",
        "query.c",
        "query.h",
        "requests.c",
        "server.c",
    ],
    linkopts = ["-lmicrohttpd"],
    visibility = ["//:__pkg__"],
    deps = [
        "//src/base",
        "//src/settings:endpoint",
    ],
    alwayslink = True,
)
