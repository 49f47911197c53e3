load("//tools/bazel:defs.bzl", "c_library")

package(default_visibility = ["//src:above_sinks"])

c_library(
    name = "deliver",
    srcs = ["deliver.c"],
    hdrs = ["deliver.h"],
    deps = ["//src/export"],
)

c_library(
    name = "history",
    srcs = [
        "history.c",
        "last_seconds.c",
    ],
    hdrs = [
        "history.h",
        "last_seconds.h",
    ],
    deps = ["//src/model"],
)

c_library(
    name = "sinks",
    srcs = [
        "appended_log.c",
        "kept_files.c",
        "letter_reading.c",
        "letters.c",
        "workers.c",
    ] + glob(["log_*.c"]),
    hdrs = [
        "appended_log.h",
        "kept_files.h",
        "letter_reading.h",
        "letters.h",
        "workers.h",
    ] + glob(["log_*.h"]),
    cold = True,
    deps = [
        ":deliver",
        ":history",
        "//src/settings",
        "//src/symbols",
    ],
)
