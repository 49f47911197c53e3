# shellcheck shell=bash disable=SC2034
# Unpacks Debian's packages for another CPU into a folder of ours. apt runs on a private state, with
# the machine's own Debian mirror, so nothing is installed and no root is needed.

# cache.bzl names the same folder.
ports_cache=${XDG_CACHE_HOME:-$HOME/.cache}/pmcsdk/ports

# usage: port_field PORT FIELD   As src/arch/ports.bzl has it.
port_field() {
    sed -n "/\"$1\": struct/,/^    ),/s/^ *$2 = \"\(.*\)\",/\1/p" src/arch/ports.bzl
}

# usage: debian_sources SUFFIX   The machine's Debian sources; with a suffix, that suite as well.
debian_sources() {
    local release
    # shellcheck source=/dev/null
    release=$(. /etc/os-release && echo "$VERSION_CODENAME")
    # shellcheck disable=SC2016
    apt-get indextargets --no-release-info --format '$(REPO_URI) $(RELEASE)' | sort -u |
        awk -v release="$release" -v suffix="$1" '
            $2 == release || $2 == release "-security" { print "deb", $1, $2, "main" }
            $2 == release && suffix != "" { print "deb", $1, $2 suffix, "main" }'
}

# usage: private_apt STATE ARCHITECTURE PROGRAM ARGUMENT...
private_apt() {
    "$3" -qq -o "APT::Architecture=$2" -o "APT::Architectures=$2" -o "Dir::Cache=$1" \
        -o "Dir::State::lists=$1/lists" -o "Dir::State::status=$1/status" \
        -o "Dir::State::extended_states=$1/extended_states" -o Debug::NoLocking=true \
        -o "Dir::Etc::SourceList=$1/sources.list" -o Dir::Etc::SourceParts=/dev/null \
        -o "APT::Sandbox::User=$(id -un)" -o Acquire::Retries=3 "${@:4}"
}

# usage: apt_state_for STATE ARCHITECTURE <SOURCES
apt_state_for() {
    rm -rf "$1" && mkdir -p "$1/lists/partial" "$1/archives/partial" && : >"$1/status" &&
        cat >"$1/sources.list" && private_apt "$1" "$2" apt-get update
}

# usage: new_apt_state STATE ARCHITECTURE [SUFFIX]
new_apt_state() {
    debian_sources "${3:-}" | apt_state_for "$1" "$2"
}

# usage: new_source_state STATE   Without the security archive, which lists sources that it lacks.
new_source_state() {
    debian_sources "" | sed '/-security /d; s/^deb/deb-src/' | apt_state_for "$1" all
}

# usage: unpack_packages STATE ARCHITECTURE ROOT APT_ARGUMENT...   With what they depend on.
unpack_packages() {
    local package link
    private_apt "$1" "$2" apt-get install --download-only --yes --no-install-recommends "${@:4}" &&
        rm -rf "$3" && mkdir -p "$3" || return
    for package in "$1"/archives/*.deb; do
        dpkg-deb --extract "$package" "$3" || return
    done
    find "$3" -type l -lname '/*' | while read -r link; do
        ln -sfn --relative "$3$(readlink "$link")" "$link"
    done
}

# usage: once FOLDER COMMAND...   Runs the command, unless it has already filled the folder.
once() {
    [ "$(cat "$1.done" 2>/dev/null)" != "${*:2}" ] || return 0
    echo "Fetching Debian's packages into $1" >&2
    rm -f "$1.done"
    "${@:2}" && echo "${*:2}" >"$1.done" && rm -rf "$1.apt"
}

# usage: fetch_libraries FOLDER ARCHITECTURE PACKAGE...
fetch_libraries() {
    new_apt_state "$1.apt" "$2" && unpack_packages "$1.apt" "$2" "$1" "${@:3}" || return
    # The cross compiler brings its own C library to build with; this one is only to run with.
    dpkg-deb --fsys-tarfile "$1.apt"/archives/libc6-dev_*.deb | tar --list | grep -v '/$' |
        (cd "$1" && xargs rm -f)
}

# usage: fetch_kernel FILE ARCHITECTURE METAPACKAGE
fetch_kernel() {
    local package
    new_apt_state "$1.apt" "$2" &&
        package=$(private_apt "$1.apt" "$2" apt-cache depends "$3" | awk '/Depends/ { print $2 }') &&
        (cd "$1.apt" && private_apt "$1.apt" "$2" apt-get download "$package") &&
        { dpkg-deb --fsys-tarfile "$1.apt"/*.deb 2>/dev/null || true; } |
        tar --extract --to-stdout --occurrence "./boot/$(kernel_file_in "$1.apt"/*.deb "$package")" >"$1"
}

# The image comes early in the archive, which is slow to read to its end.
kernel_file_in() {
    dpkg-deb --info "$1" md5sums | grep -o "vmlinu[xz]-${2#linux-image-}\$"
}

# usage: fetch_backport FOLDER PACKAGE   For this machine, with what it needs and this machine lacks.
fetch_backport() {
    local architecture
    architecture=$(dpkg --print-architecture)
    new_apt_state "$1.apt" "$architecture" -backports && cp /var/lib/dpkg/status "$1.apt/status" &&
        unpack_packages "$1.apt" "$architecture" "$1" --reinstall --target-release \
            "$(awk '/-backports/ { print $3; exit }' "$1.apt/sources.list")" "$2"
}
