workspace(name = "pmcsdk")

load("//tools/ports:cache.bzl", "ports_cache")

ports_cache(name = "ports_cache")

# Bazel's built-in rules would download these. Every real dependency is a system package, so the
# build needs no network.
[
    local_repository(
        name = name,
        path = "tools/bazel/stand_ins/" + folder,
    )
    for name, folder in [
        ("bazel_skylib", "empty"),
        ("remote_coverage_tools", "empty"),
        ("rules_cc", "rules_cc"),
        ("rules_java", "rules_java"),
        ("rules_python", "empty"),
        ("rules_shell", "rules_shell"),
    ]
]
