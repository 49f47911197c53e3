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
        "inspect/sighting.h",
        "wall/ledger.h",
        "wall/pace.h",
    ],
    deps = [
        "//src/capture",
        "//src/model:values",
    ],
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
        "inspect/asking.h",
        "inspect/holders.h",
        "inspect/lock_calls.h",
        "now/activities.h",
        "wall/contention.h",
        "wall/observed.h",
    ],
    hdrs = [
        "heap/views.h",
        "inspect/inspector.h",
        "inspect/lock_proof.h",
        "intake.h",
        "marks.h",
        "now/look.h",
        "now/vigil.h",
        "producers.h",
        "wall/wall.h",
    ],
    cold = True,
    deps = [
        ":call_samples",
        ":ledger",
        ":trend",
        "//src/capture:heap",
        "//src/events",
        "//src/symbols",
    ],
)
