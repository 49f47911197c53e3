"""The toolchain's own flags, for rules that call the compiler themselves."""

load("@rules_cc//cc/common:cc_common.bzl", "cc_common")

# These would make the result large, and dependent on a runtime or on settings that it does not get.
UNWANTED = ("-fsanitize", "-shared-libsan", "-fprofile", "--coverage", "-pg", "-finstrument", "-lstdc++")

CC = "@bazel_tools//tools/cpp:toolchain_type"

# What a rule needs for the functions below. Bazel 4 finds the compiler in the attribute, unless the
# workspace asks for toolchain resolution.
CC_ATTRS = {"_cc_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain")}

def toolchain_flags(ctx, toolchain):
    """Returns the flags for compiling and for linking, of the toolchain and the command line.

    Args:
      ctx: the rule's context.
      toolchain: its C toolchain.

    Returns:
      Two lists.
    """
    features = cc_common.configure_features(ctx = ctx, cc_toolchain = toolchain)
    cpp = ctx.fragments.cpp
    compiling = cc_common.create_compile_variables(
        cc_toolchain = toolchain,
        feature_configuration = features,
        user_compile_flags = cpp.copts + cpp.conlyopts,
    )
    linking = cc_common.create_link_variables(
        cc_toolchain = toolchain,
        feature_configuration = features,
        user_link_flags = cpp.linkopts,
    )
    return [
        [
            flag
            for flag in cc_common.get_memory_inefficient_command_line(
                action_name = action,
                feature_configuration = features,
                variables = variables,
            )
            if not flag.startswith(UNWANTED)
        ]
        for action, variables in [("c-compile", compiling), ("c++-link-executable", linking)]
    ]

def library_paths(ctx, toolchain):
    """Returns only the flags that say where libraries are."""
    return [flag for flag in toolchain_flags(ctx, toolchain)[1] if flag.startswith(("-L", "--sysroot"))]
