load("//tools/bazel:carried_program.bzl", "carried_program")
load("//tools/bazel:defs.bzl", "C_FLAGS", "c_library")
load("//tools/bazel:private_copy.bzl", "private_copy")

package(default_visibility = ["//src:above_symbols"])

private_copy(
    name = "pmcsdk_runtime_demangle",
    function = "__gcclibcxx_demangle_callback",
    library = "libsupc++.a",
)

private_copy(
    name = "pmcsdk_rust_demangle",
    function = "rust_demangle_callback",
    library = "libiberty.a",
)

c_library(
    name = "demangle",
    srcs = [
        "demangle.c",
        ":pmcsdk_runtime_demangle",
        ":pmcsdk_rust_demangle",
    ],
    hdrs = ["demangle.h"],
    deps = [
        ":protocol",
        "//src/base",
    ],
)

c_library(
    name = "protocol",
    hdrs = [
        "helper/protocol.h",
        "query.h",
        "suffixes.h",
    ],
    deps = ["//src/model:code"],
)

# What a host and the tool share.
READERS = [
    "elf_file",
    "helper_answers",
    "helper_pipe",
    "lookup",
    "module_files",
    "plt",
    "symbol_table",
]

c_library(
    name = "readers",
    srcs = [name + ".c" for name in READERS],
    hdrs = [name + ".h" for name in READERS],
    cold = True,
    deps = [
        ":protocol",
        "//src/modules",
    ],
)

HELPER_PARTS = [
    "helper/answers",
    "helper/dwarf_lines",
    "helper/mini_debug_info",
    "helper/spelling",
]

# Never in a host. The tool runs it in a forked child.
c_library(
    name = "dwarf_lines",
    srcs = [name + ".c" for name in HELPER_PARTS],
    hdrs = [name + ".h" for name in HELPER_PARTS],
    linkopts = [
        "-ldw",
        "-lelf",
    ],
    visibility = ["//src/cli:__pkg__"],
    deps = [":protocol"],
)

carried_program(
    name = "pmcsdk_helper_image",
    srcs = [name + ".c" for name in HELPER_PARTS] + ["helper/main.c"],
    copts = C_FLAGS,
    linkopts = [
        "-ldw",
        "-lelf",
    ],
    deps = [":dwarf_lines"],
)

c_library(
    name = "naming",
    srcs = ["naming.c"],
    hdrs = ["naming.h"],
    cold = True,
    deps = [
        ":protocol",
        "//src/model",
    ],
)

IN_A_HOST = [
    "carried_helper",
    "helper_history",
    "hidden_child",
    "kernel_names",
    "name_cache",
    "name_epoch",
    "perf_map",
    "sandbox",
    "symbolize",
]

c_library(
    name = "symbols",
    srcs = [name + ".c" for name in IN_A_HOST] + [":pmcsdk_helper_image"],
    hdrs = [name + ".h" for name in IN_A_HOST],
    cold = True,
    deps = [
        ":demangle",
        ":naming",
        ":readers",
    ],
)
