"""Merges libraries into one object, and one archive."""

load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")
load(":toolchain_flags.bzl", "CC")

def _merged_library(ctx):
    toolchain = getattr(ctx.toolchains[CC], "cc", ctx.toolchains[CC])  # Bazel 4 has no wrapper
    objects = depset([
        object
        for dep in ctx.attr.deps
        for linker_input in dep[CcInfo].linking_context.linker_inputs.to_list()
        if ctx.attr.transitive or linker_input.owner == dep.label
        for library in linker_input.libraries
        for object in library.pic_objects or library.objects
    ])
    merged = ctx.actions.declare_file(ctx.label.name + ".o")
    archive = ctx.actions.declare_file(ctx.attr.archive)
    ctx.actions.run_shell(
        inputs = depset([ctx.file._merge], transitive = [objects, toolchain.all_files]),
        outputs = [merged, archive],
        command = """
            merge="$1" cc="$2" objcopy="$3" ar="$4" merged="$5" archive="$6"; shift 6
            "$merge" "$merged" "$objcopy" --localize-hidden -- "$cc" "$@" &&
            "$ar" rcsD "$archive" "$merged"
        """,
        arguments = [
            ctx.file._merge.path,
            toolchain.compiler_executable,
            toolchain.objcopy_executable,
            toolchain.ar_executable,
            merged.path,
            archive.path,
        ] + [object.path for object in objects.to_list()],
        use_default_shell_env = True,
        mnemonic = "MergeLibrary",
    )
    return [DefaultInfo(files = depset([archive]), runfiles = ctx.runfiles([archive]))]

merged_library = rule(
    doc = """An archive with one member, in which only the exported symbols are global.

    A program that uses any of it then gets all of it, the wrappers of libc included, and no
    internal name can clash with its own.""",
    implementation = _merged_library,
    attrs = {
        "archive": attr.string(mandatory = True),
        "deps": attr.label_list(providers = [CcInfo]),
        "transitive": attr.bool(default = True),
        "_merge": attr.label(default = "//tools:merge_objects.sh", allow_single_file = True),
    },
    toolchains = [CC],
)
