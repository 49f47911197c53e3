load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")
load("//tests:defs.bzl", "CXX_FLAGS", "HOST_FLAGS", "plugin")
load("//tools/bazel:defs.bzl", "C_FLAGS", "c_binary", "c_library")

package(
    default_testonly = True,
    default_visibility = ["//tests:__subpackages__"],
)

exports_files(["host.c"])

c_library(
    name = "libc_gaps",
    srcs = ["libc_gaps.c"],
    hdrs = ["libc_gaps.h"],
    alwayslink = True,
)

c_library(
    name = "helpers",
    srcs = ["host.c"],
    hdrs = ["host.h"],
    copts = HOST_FLAGS,
    deps = [
        ":libc_gaps",
        "//:pmcsdk",
    ],
)

c_library(
    name = "assembly",
    srcs = ["//src/arch:testing"],
    hdrs = ["assembly.h"],
)

c_library(
    name = "main",
    srcs = ["main.c"],
    copts = HOST_FLAGS,
    deps = [":helpers"],
)

[
    c_binary(
        name = name,
        data = [
            ":apple.so",
            ":melon.so",
        ],
        deps = [":scenarios"] + wrappers,
    )
    for name, wrappers in [
        ("host", []),
        (
            "heap_host",
            ["//:pmcsdk_heap"],
        ),
    ]
]

cc_library(
    name = "scenarios",
    srcs = glob(
        ["*.c"],
        exclude = [
            "host.c",
            "libc_gaps.c",
            "main.c",
            "plugin.c",
        ],
    ),
    copts = C_FLAGS + HOST_FLAGS,
    linkstatic = True,
    deps = [
        ":assembly",
        ":helpers",
        ":main",
    ],
    alwayslink = True,
)

cc_binary(
    name = "cxx_host",
    srcs = ["exceptions.cc"],
    copts = CXX_FLAGS + HOST_FLAGS,
    deps = [
        ":helpers",
        ":main",
    ],
)

[
    plugin(
        name = fruit + ".so",
        srcs = ["plugin.c"],
        copts = ["-DFRUIT=" + fruit],
    )
    for fruit in [
        "apple",
        "melon",
    ]
]
