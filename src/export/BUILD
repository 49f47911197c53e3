load("//tools/bazel:defs.bzl", "c_library")

package(default_visibility = ["//src:above_export"])

c_library(
    name = "writing",
    srcs = [
        "json_profile.c",
        "json_writer.c",
        "now_words.c",
        "words.c",
    ],
    hdrs = [
        "json_profile.h",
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
        "folded.c",
        "formats.c",
        "label_ration.c",
        "label_ration.h",
        "metrics.c",
        "metrics_writer.c",
        "metrics_writer.h",
        "pmclog.c",
        "pprof.c",
        "pprof_keys.c",
        "pprof_keys.h",
        "protobuf.h",
    ] + glob(
        [
            "json*",
            "text*",
            "trace*.c",
        ],
        exclude = [
            "json_profile.*",
            "json_writer.*",
            "text_page.h",
        ],
    ),
    hdrs = [
        "formats.h",
        "metrics.h",
        "text_page.h",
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

# Only the tool has these.
c_library(
    name = "annotated",
    srcs = ["annotated.c"],
    hdrs = ["annotated.h"],
    deps = [":export"],
)

c_library(
    name = "diff",
    srcs = [
        "diff_json.c",
        "diff_text.c",
    ],
    hdrs = ["diff_formats.h"],
    deps = [
        ":export",
        "//src/analysis:diff",
    ],
)
