load("//tools/bazel:defs.bzl", "c_library")

package(default_visibility = ["//src:above_model"])

c_library(
    name = "code",
    hdrs = ["code.h"],
    deps = ["//src/base"],
)

c_library(
    name = "values",
    hdrs = ["values.h"],
    deps = ["//src/base"],
)

c_library(
    name = "model",
    srcs = glob(["*.c"]),
    hdrs = glob(
        ["*.h"],
        exclude = [
            "code.h",
            "values.h",
        ],
    ),
    cold = True,
    deps = [
        ":code",
        ":values",
    ],
)
