load("//tools/bazel:defs.bzl", "c_library")

package(default_visibility = ["//src:above_log"])

c_library(
    name = "records",
    srcs = [
        "reader.c",
        "record.c",
        "writer.c",
    ],
    hdrs = [
        "reader.h",
        "record.h",
        "writer.h",
    ],
    deps = [
        "//src/base",
        "//src/kern_iface",
    ],
)

c_library(
    name = "log",
    srcs = [
        "coarsen.c",
        "page.h",
        "replay_parts.h",
    ] + glob([
        "epoch_*.c",
        "replay*.c",
    ]),
    hdrs = [
        "coarsen.h",
        "epoch_writer.h",
        "replay.h",
    ],
    cold = True,
    deps = [
        ":records",
        "//src/analysis",
    ],
)
