# shellcheck shell=bash
# The Debian packages that each part of the project needs, and installing those that are missing.

declare -A package_groups=(
    [library]="build-essential libunwind-dev libdw-dev libelf-dev zlib1g-dev libpfm4-dev
               libmicrohttpd-dev libiberty-dev"
    [samples]="libsqlite3-dev"
    [tests]="libgtest-dev libgmock-dev nlohmann-json3-dev pkg-config cmake clang lld
             libclang-rt-dev gdb libjemalloc2 libtcmalloc-minimal4 libmimalloc2.0
             dwz xz-utils libdebuginfod1 golang-go groff-base linux-perf chromium
             musl-tools runsc gcc-i686-linux-gnu libc6-dev-i386-cross libc6-i386"
    [lint]="clang-format clang-tidy shellcheck mypy node-typescript libc6-dev-arm64-cross
            libc6-dev-armhf-cross libc6-dev-ppc64el-cross libc6-dev-powerpc-cross libc6-dev-i386-cross"
    [bench]="libbenchmark-dev libpapi-dev libgoogle-perftools-dev iproute2 libjemalloc2 heaptrack make"
    [git]="git"
    [nginx]="nginx-light"
    [redis]="redis-server redis-tools"
    [postgres]="postgresql"
    [python]="python3"
)

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

is_installed() {
    [ "$(dpkg-query --show --showformat='${db:Status-Status}' "$1" 2>/dev/null)" = installed ]
}

need_packages() {
    local group wanted=""
    for group in "$@"; do
        wanted+=" ${package_groups[$group]}"
    done
    command -v "${BAZEL:-bazel}" >/dev/null || wanted+=" bazel-bootstrap"
    # shellcheck disable=SC2086
    install_packages $wanted
    [[ " $* " != *" tests "* ]] || need_prometheus
}

# usage: need_from_conda FOLDER PACKAGE...   For what Debian lacks. Prints the folder's whole path.
need_from_conda() {
    local prefix=${XDG_CACHE_HOME:-$HOME/.cache}/pmcsdk/$1
    if [ ! -s "$prefix/conda-meta/history" ]; then
        if ! command -v micromamba >/dev/null; then
            echo "Debian has no ${*:2}; put micromamba on PATH to get that from conda-forge." >&2
            return 1
        fi
        echo "Installing ${*:2} from conda-forge into $prefix" >&2
        rm -rf "$prefix"
        micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge "${@:2}" >&2 || return
    fi
    echo "$prefix"
}

# usage: need_bazel VERSION   Without its tools for Java, which a mirror may lack.
need_bazel() {
    local prefix=${XDG_CACHE_HOME:-$HOME/.cache}/pmcsdk/bazel$1 parts
    if [ ! -x "$prefix/bin/bazel-real" ]; then
        mapfile -t parts < <(micromamba search --json --channel conda-forge "bazel=$1" | python3 -c '
import json, sys
package = json.load(sys.stdin)["result"]["pkgs"][0]
print(package["url"], *(p for p in package["depends"] if not p.startswith(("ijar", "singlejar", "__"))), sep="\n")')
        need_from_conda "bazel$1" "${parts[@]:1}" >/dev/null &&
            micromamba install --quiet --yes --prefix "$prefix" "${parts[0]}" >&2 || return
    fi
    echo "$prefix"
}

need_tracy() {
    need_from_conda tracy tracy-profiler-client=0.13
}

# Installing its package would add a user and a service that listens on every address, so it is only
# unpacked. tests/fleet/clients_test.cc names the same folder.
need_prometheus() (
    folder=${XDG_CACHE_HOME:-$HOME/.cache}/pmcsdk/prometheus
    [ ! -d "$folder" ] && ! type prometheus promtool >/dev/null 2>&1 || return 0
    if ! command -v apt-get >/dev/null; then
        echo "There is no apt here, so put prometheus and promtool on PATH." >&2
        return
    fi
    echo "Unpacking Debian's prometheus into $folder" >&2
    rm -rf "$folder.new" && mkdir -p "$folder.new" && cd "$folder.new" || return
    download=(apt-get download -qq -o "APT::Sandbox::User=$(id -un)" prometheus)
    "${download[@]}" 2>/dev/null || { as_root apt-get update -qq >&2 || true; "${download[@]}"; } ||
        return
    dpkg-deb --extract ./*.deb . && rm ./*.deb && mv "$folder.new" "$folder"
)

install_packages() {
    local package missing=()
    if ! command -v apt-get >/dev/null; then
        echo "There is no apt here, so make sure that you have the likes of: $*" >&2
        return
    fi

    for package in "$@"; do
        is_installed "$package" || missing+=("$package")
    done
    [ ${#missing[@]} != 0 ] || return 0
    echo "Installing with apt: ${missing[*]}" >&2
    # One broken source must not stop us; if ours is broken, the next command says so.
    as_root apt-get update -qq >&2 || true
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends \
        "${missing[@]}" >&2
}

need_hosts() {
    local name
    [ $# != 0 ] || set -- nginx redis postgres python
    for name in "$@"; do
        case $name in
        nginx | redis | postgres | python) ;;
        *)
            echo "There is no host '$name'; choose from nginx, redis, postgres and python." >&2
            exit 2
            ;;
        esac
    done
    need_packages python "$@"
}
