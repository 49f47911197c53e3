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
    linkopts = ["-lz"],
    deps = ["//src/base"],
)
