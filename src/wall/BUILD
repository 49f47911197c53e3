load("//tools/bazel:defs.bzl", "c_library")

package(default_visibility = ["//src:above_wall"])

c_library(
    name = "ledger",
    srcs = ["ledger.c"],
    hdrs = [
        "ledger.h",
        "pace.h",
    ],
    deps = ["//src/capture"],
)

c_library(
    name = "wall",
    srcs = [
        "accounts.c",
        "rounds.c",
        "sight.c",
        "sight.h",
        "watched.h",
        "watcher.c",
    ],
    hdrs = ["wall.h"],
    deps = [":ledger"],
)
