load("//tools/bazel:defs.bzl", "c_library")
load(":ports.bzl", "PORTS", "per_port")

package(default_visibility = ["//src:above_arch"])

c_library(
    name = "arch",
    srcs = per_port({
        name: glob(
            [name + "/*.c"],
            exclude = ["*/testing.c"],
        ) + ([
            "x86_64/x86.c",
            "x86_64/x86_calls.c",
        ] if name == "i386" else [])
        for name in PORTS
    }),
    hdrs = [
        "arch.h",
        "calls.h",
        "machine.h",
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
    srcs = per_port({
        name: [name + "/testing.c"]
        for name in PORTS
    }),
)
