load("//tests:defs.bzl", "gtest")

package(default_testonly = True)

gtest(
    name = "demo_test",
    data = [
        "//samples:bookshop/audit.c",
        "//samples:demo",
    ],
)

gtest(
    name = "samples_test",
    data = [
        "//samples:coroutines",
        "//samples:prefork",
    ],
)
