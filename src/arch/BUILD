load("//tools/bazel:defs.bzl", "c_library")
load(":ports.bzl", "PORTS", "per_port")

package(default_visibility = ["//src:above_arch"])

# Bazel 4 has none for it.
constraint_value(
    name = "ppc32",
    constraint_setting = "@platforms//cpu",
    visibility = ["//visibility:public"],
)

BORROWED = {
    "i386": ["x86_64/x86*.c"],
    "powerpc": ["ppc64le/power*.c"],
}

c_library(
    name = "arch",
    srcs = per_port({
        name: glob(
            [name + "/*.c"],
            exclude = ["*/testing.c"],
        ) + (glob(BORROWED[name]) if name in BORROWED else [])
        for name in PORTS
    }),
    hdrs = [
        "arch.h",
        "calls.h",
        "machine.h",
        "ppc64le/power.h",
        "x86_64/x86.h",
    ] + glob(["*/port.h"]),
    deps = [
        "//include:headers",
        "//src/base:util",
    ],
)

# What tests/hosts/assembly.h asks of a port.
filegroup(
    name = "testing",
    testonly = True,
    srcs = ["ppc64le/power_testing.h"] + per_port({
        name: [name + "/testing.c"]
        for name in PORTS
    }),
)
