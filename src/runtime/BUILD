load("//tools/bazel:defs.bzl", "c_library")

package(default_visibility = ["//src:above_runtime"])

c_library(
    name = "endpoint",
    hdrs = ["endpoint.h"],
    deps = ["//include:headers"],
)

c_library(
    name = "settings",
    srcs = [
        "address.c",
        "amounts.c",
        "deliver.c",
        "outputs.c",
        "settings.c",
    ],
    hdrs = [
        "address.h",
        "amounts.h",
        "deliver.h",
        "outputs.h",
        "record_protocol.h",
        "settings.h",
    ],
    deps = [
        ":endpoint",
        "//include:headers",
        "//src/capture:signal_safe",
        "//src/events",
        "//src/export",
        "//src/kern_iface",
    ],
)

c_library(
    name = "runtime",
    srcs = [
        "api.c",
        "dump.c",
        "ignored.c",
        "interval.c",
        "kept_files.c",
        "life_cycle.c",
        "lineage.c",
        "listening.c",
        "loading.c",
        "log_file.c",
        "logging.c",
        "measures.c",
        "rendering.c",
        "service.c",
        "signals.c",
        "taking.c",
        "wrap_process.c",
        "wrap_signals.c",
        "wrap_threads.c",
    ],
    hdrs = [
        "dump.h",
        "ignored.h",
        "interval.h",
        "kept_files.h",
        "life_cycle.h",
        "lineage.h",
        "listening.h",
        "loading.h",
        "log_file.h",
        "logging.h",
        "measures.h",
        "rendering.h",
        "service.h",
        "signals.h",
        "taking.h",
        "window.h",
    ],
    visibility = ["//:__pkg__"],
    deps = [
        ":settings",
        "//src/events:call",
        "//src/log:journal",
    ],
    alwayslink = True,
)
