load("//tools/bazel:defs.bzl", "c_library")

package(default_visibility = ["//src:above_producers"])

c_library(
    name = "call_samples",
    srcs = ["call_samples.c"],
    hdrs = ["call_samples.h"],
    deps = ["//src/model"],
)

c_library(
    name = "ledger",
    srcs = ["wall/ledger.c"],
    hdrs = [
        "wall/ledger.h",
        "wall/pace.h",
    ],
    deps = ["//src/capture"],
)

c_library(
    name = "trend",
    srcs = ["heap/trend.c"],
    hdrs = ["heap/trend.h"],
    deps = ["//src/base"],
)

c_library(
    name = "producers",
    srcs = glob(
        ["**/*.c"],
        exclude = [
            "call_samples.c",
            "heap/trend.c",
            "wall/ledger.c",
        ],
    ) + [
        "heap/account.h",
        "heap/live_sites.h",
        "wall/inspect.h",
        "wall/observed.h",
    ],
    hdrs = [
        "intake.h",
        "marks.h",
        "producers.h",
        "wall/wall.h",
    ],
    deps = [
        ":call_samples",
        ":ledger",
        ":trend",
        "//src/capture:heap",
        "//src/events",
        "//src/symbols",
    ],
)
