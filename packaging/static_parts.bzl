"""Runs static_parts.sh."""

load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain")
load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")
load("//tools/bazel:toolchain_flags.bzl", "CC", "CC_ATTRS", "library_paths")

PARTS = ["libstatic_pmcsdk.a", "libstatic_pmcsdk.so", "libunwrap_pmcsdk.a", "libunwrap_pmcsdk.so", "unwrapping.a", "wrapping.a", "static.flags"]

def _static_parts(ctx):
    toolchain = find_cpp_toolchain(ctx)
    parts = [ctx.actions.declare_file(name) for name in PARTS]
    library = ctx.attr.loader[CcInfo].linking_context.linker_inputs.to_list()[0].libraries[0]
    loader = (library.pic_objects or library.objects)[0]
    ctx.actions.run(
        inputs = depset([ctx.file.archive, loader, ctx.file._merge], transitive = [toolchain.all_files]),
        outputs = parts,
        executable = ctx.file._script,
        arguments = [
            ctx.file.archive.path,
            loader.path,
            parts[0].dirname,
            toolchain.objcopy_executable,
            toolchain.nm_executable,
            toolchain.ar_executable,
            toolchain.compiler_executable,
        ] + library_paths(ctx, toolchain),
        use_default_shell_env = True,
        mnemonic = "StaticParts",
    )
    return [DefaultInfo(files = depset(parts))]

static_parts = rule(
    implementation = _static_parts,
    attrs = dict(
        CC_ATTRS,
        archive = attr.label(allow_single_file = True),
        loader = attr.label(providers = [CcInfo]),
        _merge = attr.label(default = "//tools:merge_objects.sh", allow_single_file = True),
        _script = attr.label(default = "//packaging:static_parts.sh", allow_single_file = True),
    ),
    fragments = ["cpp"],
    toolchains = [CC],
)
