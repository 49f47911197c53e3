#!/usr/bin/env bash
# usage: bazel.sh VERSION BAZEL [STARTUP_FLAG...]
# Builds the checkout, and the README's example in another workspace that gets it from git and has
# none of its flags. Start it with ./dev test-bazel.
#
# Up to version 7 this needs no network. Later ones take their rules for C from Bazel's registry.
set -euo pipefail
cd "$(dirname "$0")/../.."
# shellcheck source=tests/users/common.sh
. tests/users/common.sh

version=$1 bazel=("${@:2}")
make_repository
stand_ins=$work/pmcsdk/tools/bazel/stand_ins

# usage: build FOLDER ARGUMENT...   A warning fails it, except Java's about Bazel itself.
build() {
    (cd "$work/$1" && "${bazel[@]}" --batch --nohome_rc "--output_base=$work/$1.out" build --noshow_progress "${@:2}") 2>&1 |
        tee "$work/log"
    ! grep '^WARNING' "$work/log" | grep -vE 'java|native-access|Unsafe|Restricted methods|maintainers of class'
}

by_workspace() {
    local name folder flags=(--experimental_repository_disable_download)
    while read -r name folder; do
        flags+=("--override_repository=$name=$stand_ins/$folder")
    done < <(sed -n 's/^ *("\(.*\)", "\(.*\)"),$/\1 \2/p' WORKSPACE)
    [ "$version" = 4 ] && flags+=(--nosandbox_debug) || flags+=(--noenable_bzlmod)
    from_manual WORKSPACE
    build user "${flags[@]}" //:first @pmcsdk//:pmcsdk_http
    check_example "$work/user/bazel-bin/first"
    rm "$work/user/WORKSPACE"
}

# Gives version 7 a stand-in for each module that it or we depend on.
override_modules() {
    local name install
    install=$(cd "$work/user" && "${bazel[@]}" --batch --nohome_rc "--output_base=$work/user.out" info --noenable_bzlmod install_base 2>/dev/null)
    for name in rules_shell $(sed -n 's/^bazel_dep(name = "\([a-z_]*\)".*/\1/p' "$install/embedded_tools/MODULE.bazel"); do
        if [ "$name" = platforms ]; then
            cp -r "$install/platforms" "$work/$name"
        else
            cp -r "$stand_ins/$([ -d "$stand_ins/$name" ] && echo "$name" || echo empty)" "$work/$name"
            echo "module(name = \"$name\")" >"$work/$name/MODULE.bazel"
        fi
        flags+=("--override_module=$name=$work/$name")
    done
    flags+=(--noenable_workspace --experimental_repository_disable_download)
    echo 'module(name = "platforms")
use_repo(use_extension("//host:extension.bzl", "host_platform"), "host_platform")' >"$work/platforms/MODULE.bazel"
}

by_module() {
    local flags=(--lockfile_mode=off)
    from_manual MODULE.bazel
    [ "$version" != 7 ] || override_modules
    build user "${flags[@]}" //:first @pmcsdk//:pmcsdk_http
    check_example "$work/user/bazel-bin/first"
    build pmcsdk "${flags[@]}" //packaging:tree
}

from_manual BUILD
[ "$version" -gt 7 ] || by_workspace
if [ "$version" = 4 ]; then build pmcsdk --nobuild //...; else by_module; fi
echo "Bazel $version built and ran the example"
