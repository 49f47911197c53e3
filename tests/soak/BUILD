load("//tests:defs.bzl", "HOST_FLAGS", "gtest", "plugin")
load("//tools/bazel:defs.bzl", "c_binary")

c_binary(
    name = "soak",
    testonly = True,
    srcs = ["soak.c"],
    copts = HOST_FLAGS,
    data = [
        "//tests/hosts:apple.so",
        "//tests/hosts:melon.so",
    ],
    linkopts = ["-lm"],
    deps = [
        "//:pmcsdk_heap",
        "//tests/hosts:helpers",
    ],
)

# Without a build id, each of its paths is a module of its own.
plugin(
    name = "visit.so",
    srcs = ["visit.c"],
    linkopts = ["-Wl,--build-id=none"],
)

c_binary(
    name = "ageing",
    testonly = True,
    srcs = ["ageing.c"],
    copts = HOST_FLAGS,
    data = [":visit.so"],
    deps = [
        "//src/capture",
        "//tests/hosts:helpers",
    ],
)

gtest(
    name = "ageing_test",
    data = [":ageing"],
)
