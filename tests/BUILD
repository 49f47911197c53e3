load("//tools/bazel:merge.bzl", "merged_library")
load(":defs.bzl", "gtest")

package(default_testonly = True)

HOSTS = [
    "//tests/hosts:cxx_host",
    "//tests/hosts:host",
]

gtest(
    name = "hazards_test",
    size = "large",
    data = HOSTS,
    shard_count = 2,
)

gtest(
    name = "sampling_test",
    data = HOSTS + ["//tests/hosts:host.c"],
)

gtest(
    name = "counter_policy_test",
    deps = ["//src/capture"],
)

gtest(
    name = "tick_only_test",
    data = [
        "//src/cli:pmcsdk",
        "//tests/hosts:host",
    ],
)

gtest(
    name = "pace_test",
    data = ["//tests/hosts:host"],
)

gtest(
    name = "seccomp_test",
    deps = [
        "//:pmcsdk",
        "//src/kern_iface",
    ],
)

gtest(
    name = "stalled_test",
    deps = [
        "//:pmcsdk",
        "//src/capture",
    ],
)

gtest(
    name = "api_test",
    data = ["//tests/hosts:host"],
    deps = [
        "//:pmcsdk",
        "//src/settings",
    ],
)

gtest(
    name = "base_test",
    deps = [
        "//src/export",
        "//src/kern_iface",
        "//src/modules",
    ],
)

gtest(
    name = "destination_test",
    deps = ["//src/kern_iface"],
)

gtest(
    name = "export_test",
    data = ["report.golden.txt"],
    deps = [
        "//src/export",
        "//tests/html:sketch",
    ],
)

gtest(
    name = "lock_free_test",
    srcs = [
        "lock_free_test.cc",
        "scope_harvests.h",
    ],
    tags = ["lock_free"],
    deps = [
        "//:pmcsdk",
        "//src/capture",
    ],
)

gtest(
    name = "scope_test",
    deps = [
        "//src/capture",
        "//tests/programs:scopes_in_c",
    ],
)

gtest(
    name = "scope_harvest_test",
    srcs = [
        "scope_harvest_test.cc",
        "scope_harvests.h",
    ],
    deps = [
        "//:pmcsdk",
        "//src/capture",
    ],
)

gtest(
    name = "unwind_test",
    data = ["//tests/programs:single_step"],
    deps = ["//src/unwind:signal_safe"],
)

gtest(
    name = "read_ahead_test",
    deps = ["//src/unwind"],
)

gtest(
    name = "fault_test",
    size = "large",
    data = ["//tests/programs:faults"],
    tags = ["faults"],
)

gtest(
    name = "install_test",
    data = [
        "//docs",
        "//packaging:tree",
        "//samples:demo",
        "//tests/programs:every_use.c",
        "//tests/programs:linked.c",
        "//tests/programs:plain.c",
        "//tests/programs:shared_task.c",
    ],
    deps = [
        "//src/kern_iface",
        "//src/settings",
    ],
)

gtest(
    name = "adoption_test",
    data = [
        "//:README.md",
        "//docs",
        "//packaging:package.sh",
        "//packaging:tree",
        "//samples:bookshop_sources",
        "//samples:first.c",
        "//tests/programs:every_use.c",
        "//tests/programs:linked.c",
    ],
)

gtest(
    name = "layout_test",
    deps = ["//:pmcsdk"],
)

gtest(
    name = "record_test",
    data = [
        "//packaging:tree",
        "//tests/programs:plain.c",
    ],
)

# Merging the archives resolves what they need from one another.
merged_library(
    name = "signal_safe",
    archive = "signal_safe.a",
    transitive = False,
    deps = [
        "//src/base:allocations",
        "//src/capture:signal_safe",
        "//src/kern_iface:signal_safe",
        "//src/unwind:signal_safe",
    ],
)

gtest(
    name = "signal_safety_test",
    data = [":signal_safe"],
)

gtest(
    name = "static_test",
    data = [
        "//packaging:tree",
        "//samples:first.c",
        "//tests/programs:self_contained.cc",
    ],
)
