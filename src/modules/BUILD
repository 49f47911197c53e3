load("//tools/bazel:defs.bzl", "c_library")

package(default_visibility = ["//src:above_modules"])

c_library(
    name = "modules",
    srcs = [
        "address_map.c",
        "eh_index.c",
        "loaded_reader.c",
        "loader_lock.c",
        "mappings.c",
        "module.c",
    ],
    hdrs = [
        "address_map.h",
        "eh_index.h",
        "loaded_reader.h",
        "loader_lock.h",
        "mappings.h",
        "module.h",
    ],
    deps = ["//src/kern_iface"],
)

c_library(
    name = "symbols",
    srcs = [
        "demangle.c",
        "dwarf_frames.c",
        "elf_file.c",
        "kernel_names.c",
        "libdw_guard.c",
        "symbolize.c",
    ],
    hdrs = [
        "demangle.h",
        "dwarf_frames.h",
        "elf_file.h",
        "kernel_names.h",
        "libdw_guard.h",
        "symbolize.h",
    ],
    linkopts = [
        "-ldw",
        "-lelf",
        "-lz",
    ],
    deps = [":modules"],
)
