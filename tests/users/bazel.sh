#!/usr/bin/env bash
# usage: bazel.sh VERSION BAZEL [STARTUP_FLAG...]
# Builds the checkout, and the README's example in another workspace that gets it from git and has
# none of its flags. Start it with ./dev test-bazel.
#
# Up to version 8 this does without Bazel's registry. Version 9 has its rules for C only from there.
set -euo pipefail
cd "$(dirname "$0")/../.."
# shellcheck source=tests/users/common.sh
. tests/users/common.sh
# shellcheck source=tools/ports/fetch.sh
. tools/ports/fetch.sh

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

# Version 8 leaves the search for a compiler to rules_cc, so that must be the real one. Debian's unstable
# suite has it.
fetch_rules() {
    debian_sources "" | awk '!/-security/ { $3 = "sid"; print }' | apt_state_for "$1.apt" all &&
        (cd "$1.apt" && private_apt "$1.apt" all apt-get download bazel-{rules-cc,rules-shell,skylib}) &&
        mkdir -p "$1" && printf '%s\n' "$1.apt"/*.deb | xargs -I{} dpkg-deb --extract {} "$1"
}

# Gives a folder for each module that Bazel or we depend on: the real one, or else a stand-in.
override_modules() {
    local name install source real=$ports_cache/bazel_rules/usr/share/bazel
    local ours=(rules_shell)
    if [ "$version" != 7 ]; then
        once "$ports_cache/bazel_rules" fetch_rules "$ports_cache/bazel_rules"
        ours+=(bazel_skylib) # for the real rules_cc
    fi
    "${bazel[@]}" --batch --nohome_rc "--install_base=${install:=$work/install}" version >/dev/null 2>&1
    for name in "${ours[@]}" $(sed -n 's/^bazel_dep(name = "\([a-z_-]*\)".*/\1/p' <(grep -v 'repo_name = None' "$install/embedded_tools/MODULE.bazel")); do
        case $version,$name in
        *,platforms) source=$install/platforms ;;
        8,rules_cc | 8,rules_shell) source=$real/rules/${name#rules_} ;;
        8,bazel_skylib) source=$real/tools/skylib ;;
        *) source=$stand_ins/$([ -d "$stand_ins/$name" ] && echo "$name" || echo empty) ;;
        esac
        [ ! -d "$work/$name" ] || continue
        cp -rL "$source" "$work/$name"
        [ "$version,$name" = 8,rules_cc ] || echo "module(name = \"$name\")" >"$work/$name/MODULE.bazel"
        flags+=("--override_module=$name=$work/$name")
    done
    sed -i '/native.cc_proto_library/d' "$work/rules_cc/cc/defs.bzl" # which version 8 has dropped
    flags+=(--noenable_workspace)
    [ "$version" = 7 ] || flags+=(--incompatible_autoload_externally=) # as in version 9
    echo 'use_repo(use_extension("//host:extension.bzl", "host_platform"), "host_platform")' >>"$work/platforms/MODULE.bazel"
}

by_module() {
    local flags=(--lockfile_mode=off)
    from_manual MODULE.bazel
    [ "$version" = 9 ] || override_modules
    build user "${flags[@]}" //:first @pmcsdk//:pmcsdk_http
    check_example "$work/user/bazel-bin/first"
    build pmcsdk "${flags[@]}" //packaging:tree
}

from_manual BUILD
[ "$version" -gt 7 ] || by_workspace
if [ "$version" = 4 ]; then build pmcsdk --nobuild //...; else by_module; fi
echo "Bazel $version built and ran the example"
