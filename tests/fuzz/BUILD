load("@rules_cc//cc:defs.bzl", "cc_binary")

# They have libFuzzer's main(), so they link only with --config=fuzz.
[cc_binary(
    name = name,
    testonly = True,
    tags = ["manual"],
    deps = [target],
) for name, target in {
    "events": "//tests/counters:fuzz_events",
    "log": "//tests/log:fuzz_log",
}.items()]
