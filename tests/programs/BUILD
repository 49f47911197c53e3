load("//tests:defs.bzl", "HOST_FLAGS")
load("//tools/bazel:defs.bzl", "c_binary", "c_library")

package(
    default_testonly = True,
    default_visibility = ["//tests:__subpackages__"],
)

c_library(
    name = "scopes_in_c",
    srcs = ["scopes_in_c.c"],
    hdrs = ["scopes_in_c.h"],
    copts = HOST_FLAGS,
    deps = ["//:pmcsdk"],
)

c_binary(
    name = "single_step",
    srcs = ["single_step.c"],
    copts = HOST_FLAGS,
    linkopts = [
        "-lunwind",
        "-Wl,-z,lazy",
    ],
    deps = [
        "//src/capture:signal_safe",
        "//src/unwind",
        "//tests/hosts:assembly",
    ],
)

# The tests of the installed tree compile these themselves. They are built here too, to be linted.
exports_files([
    "every_use.c",
    "linked.c",
    "plain.c",
])

c_library(
    name = "compiled_by_tests",
    srcs = [
        "every_use.c",
        "linked.c",
        "plain.c",
    ],
    deps = ["//include:headers"],
)

c_binary(
    name = "faults",
    srcs = ["faults.c"],
    deps = ["//:pmcsdk"],
)
