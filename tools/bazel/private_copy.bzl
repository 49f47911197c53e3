"""Runs tools/private_copy.sh."""

load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain")
load(":toolchain_flags.bzl", "CC", "CC_ATTRS", "library_paths")

def _private_copy(ctx):
    toolchain = find_cpp_toolchain(ctx)
    copy = ctx.actions.declare_file(ctx.label.name + ".o")
    ctx.actions.run(
        inputs = depset([ctx.file._merge], transitive = [toolchain.all_files]),
        outputs = [copy],
        executable = ctx.file._script,
        arguments = [
            ctx.attr.library,
            ctx.attr.function,
            ctx.label.name,
            copy.path,
            toolchain.objcopy_executable,
            toolchain.compiler_executable,
        ] + library_paths(ctx, toolchain),
        use_default_shell_env = True,
        mnemonic = "PrivateCopy",
    )
    return [DefaultInfo(files = depset([copy]))]

private_copy = rule(
    doc = "An object in which the function has the target's name, and nothing else is global.",
    implementation = _private_copy,
    attrs = dict(
        CC_ATTRS,
        function = attr.string(mandatory = True),
        library = attr.string(mandatory = True),
        _merge = attr.label(default = "//tools:merge_objects.sh", allow_single_file = True),
        _script = attr.label(default = "//tools:private_copy.sh", allow_single_file = True),
    ),
    fragments = ["cpp"],
    toolchains = [CC],
)
