load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")

package(default_visibility = ["//visibility:public"])

exports_files([
    "LICENSE",
    "README.md",
])

# What a Bazel program depends on.
cc_library(
    name = "pmcsdk",
    deps = [
        "//include:headers",
        "//src/events:api",
        "//src/interpose",
    ],
)

cc_binary(
    name = "libpmcsdk.so",
    additional_linker_inputs = ["//packaging:exports.map"],
    features = ["-supports_start_end_lib"],  # which the linker below lacks
    linkopts = [
        "-fuse-ld=bfd",  # gold leaves hidden thread-local names among the dynamic symbols
        "-Wl,-soname,libpmcsdk.so.1",
        "-Wl,--version-script=$(location //packaging:exports.map)",
        "-Wl,--build-id",
        "-Wl,-z,now,-z,nodelete",
    ],
    linkshared = True,
    deps = [":pmcsdk"],
)

# Add it to serve PMCSDK_LISTEN.
cc_library(
    name = "pmcsdk_http",
    deps = ["//src/http"],
)

cc_binary(
    name = "libpmcsdk_http.so",
    additional_linker_inputs = ["//packaging:http_exports.map"],
    linkopts = [
        "-Wl,-soname,libpmcsdk_http.so.1",
        "-Wl,--version-script=$(location //packaging:http_exports.map)",
        "-Wl,--build-id",
        "-Wl,-z,now,-z,nodelete",
    ],
    linkshared = True,
    deps = [":pmcsdk_http"],
)

# Add it to an executable for the events heap and allocs. packaging/heap.flags has the same patterns.
cc_library(
    name = "pmcsdk_heap",
    linkopts = [
        "-Wl,--export-dynamic-symbol=_Zn[wa][mj]*,--export-dynamic-symbol=_Zd[la]Pv*",
        "-Wl,--export-dynamic-symbol=*allocx,--export-dynamic-symbol=free*_sized",
    ],
    deps = [
        ":pmcsdk",
        "//src/allocators",
    ],
)

# For `pmcsdk record`, which preloads it beside libpmcsdk.so.
cc_binary(
    name = "libpmcsdk_heap.so",
    linkopts = [
        "-Wl,-soname,libpmcsdk_heap.so.1",
        "-Wl,--build-id",
        "-Wl,-z,now,-z,nodelete",
    ],
    linkshared = True,
    deps = ["//src/allocators"],
)
