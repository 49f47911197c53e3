load("//tools/bazel:defs.bzl", "c_library")

package(default_visibility = ["//src:above_export"])

c_library(
    name = "writing",
    srcs = [
        "json_writer.c",
        "now_words.c",
        "words.c",
    ],
    hdrs = [
        "json_writer.h",
        "now_words.h",
        "words.h",
    ],
    visibility = [
        "//src:above_export",
        "//src/export:__subpackages__",
    ],
    deps = ["//src/analysis"],
)

c_library(
    name = "export",
    srcs = [
        "diff_text.c",
        "folded.c",
        "formats.c",
        "label_ration.c",
        "label_ration.h",
        "metrics.c",
        "pmclog.c",
        "pprof.c",
    ] + glob(
        [
            "json*",
            "text*",
            "trace*.c",
        ],
        exclude = ["json_writer.*"],
    ),
    hdrs = [
        "diff_text.h",
        "formats.h",
        "metrics.h",
        "trace.h",
    ],
    cold = True,
    deps = [
        ":writing",
        "//src/export/html",
        "//src/kern_iface",
        "//src/log",
    ],
)
