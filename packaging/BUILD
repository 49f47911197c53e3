load("//tools/bazel:merge.bzl", "merged_library")
load(":static_parts.bzl", "static_parts")

exports_files([
    "exports.map",
    "http_exports.map",
    "package.sh",
    "static_parts.sh",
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

static_parts(
    name = "static_parts",
    archive = ":archive",
    loader = "//src/static",
)

filegroup(
    name = "manual",
    srcs = glob(["man/*"]),
    visibility = ["//tests:__subpackages__"],
)

TREE = [
    "pmcsdk.pc",
    ":static_parts",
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
