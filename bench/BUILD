load("@rules_cc//cc:defs.bzl", "cc_binary")
load("//tools/bazel:defs.bzl", "WARNINGS")

cc_binary(
    name = "bench",
    srcs = [
        "counters.cc",
        "main.cc",
        "profiling.h",
        "round_trips.h",
        "samples.cc",
        "scopes.cc",
        "threads.cc",
        "unwinding.cc",
    ],
    copts = WARNINGS + [
        "-std=c++17",
        "-fomit-frame-pointer",
        "-fno-optimize-sibling-calls",
    ],
    linkopts = ["-lbenchmark"],
    deps = [
        "//:pmcsdk",
        "//src/capture",
        "//src/events",
    ],
)

cc_binary(
    name = "wall",
    srcs = [
        "profiling.h",
        "wall.cc",
    ],
    copts = WARNINGS + ["-std=c++17"],
    deps = ["//:pmcsdk"],
)
