load("//tools/bazel:merge.bzl", "merged_library")

exports_files([
    "exports.map",
    "http_exports.map",
    "package.sh",
])

merged_library(
    name = "archive",
    archive = "libpmcsdk.a",
    deps = ["//:pmcsdk"],
)

merged_library(
    name = "http_archive",
    archive = "libpmcsdk_http.a",
    deps = ["//:pmcsdk_http"],
)

merged_library(
    name = "heap_archive",
    archive = "libpmcsdk_heap.a",
    deps = ["//src/allocators"],
)

filegroup(
    name = "manual",
    srcs = glob(["man/*"]),
    visibility = ["//tests:__subpackages__"],
)

TREE = [
    "pmcsdk.pc",
    "pmcsdk-heap.pc",
    "pmcsdk-http.pc",
    "heap.flags",
    "pmcsdk-config.cmake",
    "pmcsdk-config-version.cmake",
    ":manual",
    "//:LICENSE",
    ":archive",
    ":heap_archive",
    ":http_archive",
    "//:libpmcsdk_heap.so",
    "//:libpmcsdk_http.so",
    "//:libpmcsdk.so",
    "//include:files",
    "//src/cli:pmcsdk",
]

# The installed tree. It holds no absolute path, so it can be unpacked or moved anywhere.
genrule(
    name = "tree",
    srcs = TREE,
    outs = ["pmcsdk.tar"],
    cmd = "$(location lay_out.sh) $@ $(SRCS)",
    tools = [
        "lay_out.sh",
        "preloads.sh",
    ],
    visibility = [
        "//bench:__pkg__",
        "//tests:__subpackages__",
    ],
)
