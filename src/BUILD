# A folder may be used by those after it in this list, and by the tests and benchmarks.
LAYERS = [
    "base",
    "model",
    "arch",
    "kern_iface",
    "events",
    "modules",
    "symbols",
    "unwind",
    "capture",
    "producers",
    "analysis",
    "log",
    "export",
    "settings",
    "sinks",
    "signals",
    "runtime",
    "interpose",
    "static",
    "allocators",
    "http",
    "cli",
]

[
    package_group(
        name = "above_" + layer,
        packages = ["//src/" + user + "/..." for user in LAYERS[position + 1:]] + [
            "//bench/...",
            "//tests/...",
        ],
    )
    for position, layer in enumerate(LAYERS)
]
