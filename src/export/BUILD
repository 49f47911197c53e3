load("//tools/bazel:defs.bzl", "c_library")

package(default_visibility = ["//src:above_export"])

c_library(
    name = "export",
    srcs = [
        "folded.c",
        "formats.c",
        "json.c",
        "pprof.c",
        "text.c",
        "words.c",
    ],
    hdrs = [
        "formats.h",
        "words.h",
    ],
    linkopts = ["-lz"],
    deps = ["//src/profile"],
)
