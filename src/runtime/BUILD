load("//tools/bazel:defs.bzl", "c_library")

package(default_visibility = ["//src:above_runtime"])

c_library(
    name = "settings",
    srcs = [
        "deliver.c",
        "outputs.c",
        "settings.c",
    ],
    hdrs = [
        "deliver.h",
        "outputs.h",
        "record_protocol.h",
        "settings.h",
    ],
    deps = [
        "//include:headers",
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
        "life_cycle.c",
        "lineage.c",
        "loading.c",
        "log_file.c",
        "logging.c",
        "measures.c",
        "service.c",
        "signals.c",
        "wrap_process.c",
        "wrap_signals.c",
        "wrap_threads.c",
    ],
    hdrs = [
        "dump.h",
        "life_cycle.h",
        "lineage.h",
        "loading.h",
        "log_file.h",
        "logging.h",
        "measures.h",
        "service.h",
        "signals.h",
    ],
    visibility = ["//:__pkg__"],
    deps = [
        ":settings",
        "//src/events:call",
        "//src/log:journal",
    ],
    alwayslink = True,
)
