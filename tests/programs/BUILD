load("//src/arch:ports.bzl", "PORTS", "per_port")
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
    data = [":interrupted"],  # for the same test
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

c_library(
    name = "interrupter",
    srcs = ["interrupted.c"],
    hdrs = ["interrupted.h"],
    deps = [
        "//src/capture:signal_safe",
        "//src/unwind",
    ],
)

STYLES = {
    name: [
        ["-O2"],
        ["-O0"],
    ] + port.styles
    for name, port in PORTS.items()
}

[
    c_binary(
        name = "interrupted_%d" % number,
        srcs = ["interrupted_workload.c"],
        copts = ["-U_FORTIFY_SOURCE"] + per_port({
            name: styles[number % len(styles)]
            for name, styles in STYLES.items()
        }),
        linkopts = ["-Wl,-z,lazy"],
        deps = [
            ":interrupter",
            "//tests/hosts:assembly",
        ],
    )
    for number in range(max([len(styles) for styles in STYLES.values()]))
]

filegroup(
    name = "interrupted",
    srcs = per_port({
        name: ["interrupted_%d" % number for number in range(len(styles))]
        for name, styles in STYLES.items()
    }),
)

# The tests of the installed tree compile these themselves. They are built here too, to be linted.
exports_files([
    "every_use.c",
    "linked.c",
    "plain.c",
    "self_contained.cc",
    "shared_task.c",
])

c_library(
    name = "compiled_by_tests",
    srcs = [
        "every_use.c",
        "linked.c",
        "plain.c",
        "shared_task.c",
    ],
    deps = ["//include:headers"],
)

c_binary(
    name = "faults",
    srcs = ["faults.c"],
    deps = [
        "//:pmcsdk",
        "//tests/hosts:assembly",
        "//tests/hosts:libc_gaps",
    ],
)
