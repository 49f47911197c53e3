#!/usr/bin/env bash
# Tests the ports. Start it with ./dev test-ports.
#
# The testing.sh in a port's folder sets:
#   debian_architecture  whose libraries to fetch; if it is empty, they are built from source
#   packages             what this machine needs installed
# and, if the port has a guest:
#   kernel_package       the kernel to boot
#   guest_settings       its command line, with the variables of tests/ports/pmu_test.cc
#   backport             a package to unpack into $cache/qemu, if any
#   boot_machine         calls boot with the QEMU that has its PMU, and the arguments that it got
#   newest_cpu           a -cpu with more features, if there is one, for the tests that need no PMU
# shellcheck disable=SC2317 # the steps are called by name
set -uo pipefail
cd "$(dirname "$0")/../.." || exit 1
# shellcheck source=tools/packages.sh
. tools/packages.sh
# shellcheck source=tools/ports/fetch.sh
. tools/ports/fetch.sh
# shellcheck source=tools/ports/from_source.sh
. tools/ports/from_source.sh

libraries=(libc6-dev libstdc++6 libunwind-dev libdw-dev libelf-dev zlib1g-dev libpfm4-dev
    libmicrohttpd-dev libiberty-dev libsqlite3-dev libgtest-dev libgmock-dev dash)

# What depends on both the CPU and a real kernel. All of the hazards would take a quarter of an hour.
kernel_tests=(unwind_test scope_test hazards_test)
kernel_filter='Unwind*:Interrupted*:Scopes*:Refusals*:*/Unwinding.*:*/SmallStacks.*:*Throw/perf:'
kernel_filter+='*NoSleepShort/*:*GoesOnWaiting*/timer:*OwnProfile/perf:*/Exec.*/timer:*EveryOrigin/timer:*/Symbols.*/timer'
guest_memory=2048
guest_patience_s=3600

bazel() {
    command "${BAZEL:-bazel}" "$1" --noshow_loading_progress --show_result=0 "${flags[@]}" "${@:2}"
}

# ---- The steps, for the port $name ----

fetch() {
    # shellcheck disable=SC2086
    install_packages $packages cpio nlohmann-json3-dev && mkdir -p "$cache" || return
    if [ -z "$debian_architecture" ]; then
        mkdir -p "$cache/root/lib" && cp -fP "/usr/$triple"/lib/*.so.* "$cache/root/lib" &&
            build_from_source "$cache/root" "$triple" "$triple"-{gcc,g++,ar} "${our_libraries[@]}" googletest &&
            cp -fP "$cache/root/usr/lib/$triple"/*.so.* "$cache/root/lib"
        return
    fi
    once "$cache/root" fetch_libraries "$cache/root" "$debian_architecture" "${libraries[@]}" || return
    [ -z "$kernel_package" ] ||
        once "$cache/kernel" fetch_kernel "$cache/kernel" "$debian_architecture" "$kernel_package" ||
        return
    [ -z "$backport" ] || once "$cache/qemu" fetch_backport "$cache/qemu" "$backport"
}

# tests/suites.bzl says which tests run on a port.
suite() {
    local status
    bazel test "--config=$name" --keep_going --nocache_test_results --test_timeout=1800 //tests/...
    status=$?
    find "$bin/../testlogs/" -name test.log -exec cat {} \; -delete >>"$scratch/cases"
    return "$status"
}

# The program is gone from where it ran, so the names must come from the copy that we offer.
log() {
    local folder=$scratch/log
    bazel build "--config=$name" //tests/ports:host "//tools/ports:${name}_launcher" &&
        mkdir -p "$folder/binaries" && cp "$bin"/tests/ports/host "$folder" &&
        PMCSDK_BACKEND=timer PMCSDK_OUTPUT=$folder/out.pmclog \
            "$bin/tools/ports/${name}_launcher" "$folder/host" splits_three_to_one &&
        mv "$folder/host" "$folder/binaries" &&
        "$tool" report "$folder/out.pmclog" --debug-dir "$folder/binaries" -o "$folder/out.folded" &&
        grep -E ';three_parts;two_instructions [0-9]+$' "$folder/out.folded"
}

# usage: boot QEMU...   It ends with 0 whatever happened, so the guest's last words decide. Each
# instruction takes 1 ns of the guest's time, however busy this machine is.
boot() {
    timeout --foreground "$guest_patience_s" "$@" -accel tcg -icount shift=0,sleep=off \
        -m "$guest_memory" -nographic -nic none -no-reboot \
        -kernel "$cache/kernel" -initrd "$scratch/initrd" </dev/null |
        sed --unbuffered 's/\r//g' | tee "$scratch/console" | tee -a "$scratch/cases"
    grep -qx "The guest's tests passed." "$scratch/console"
}

# usage: pack TEST...   Makes the guest's files. Each test is a target, written as its path;
# without any, it packs the installed tree.
pack() {
    local root=$scratch/root test
    bazel build "--config=$name" tests/ports/init "$@" && rm -rf "$root" &&
        mkdir -p "$root"/{proc,sys,dev,tmp,suite,bin,lib,lib64} && chmod 755 "$root" &&
        cp "$bin"/tests/ports/init "$root" && cp "$cache/root/bin/dash" "$root/bin/sh" || return
    [ $# != 0 ] || cp -a "$scratch/tree" "$root"
    for test in "$@"; do
        cp -fLR "$bin/$test.runfiles/"*/tests "$root/suite" || return
    done
    cp -fP "$cache"/root/{,usr/}lib/*-linux-*/*.so* "$root/lib" &&
        (cd "$root/lib" && for loader in ld*.so*; do ln -s "../lib/$loader" ../lib64; done) &&
        (cd "$root" && find . | cpio --quiet --create --format=newc --owner=0:0) >"$scratch/initrd" &&
        command_line="quiet panic=-1 GTEST_COLOR=no $guest_settings -- $*"
}

# qemu-user shows the waits of the emulator, and not of its program.
installed() {
    local tree=$scratch/tree
    bazel build "--config=$name" //packaging:tree "//tools/ports:${name}_launcher" && mkdir "$tree" &&
        tar --extract --directory "$tree" <"$bin/packaging/pmcsdk.tar" &&
        tests/ports/build_users.sh "$tree" "$triple-gcc" || return
    if [ -n "$kernel_package" ]; then
        pack && boot_machine -append "$command_line /tree/installed.sh"
    else
        EVENTS=${emulator:+cpu heap} "$bin/tools/ports/${name}_launcher" --script "$tree/installed.sh"
    fi
}

pmu() {
    pack tests/ports/pmu_test && boot_machine -append "$command_line"
}

kernel() {
    pack "${kernel_tests[@]/#/tests/}" &&
        boot_machine ${newest_cpu:+-cpu "$newest_cpu"} \
            -append "sysctl.kernel.perf_event_paranoid=2 GTEST_FILTER=$kernel_filter $command_line"
}

# ---- The whole ----

count() {
    grep -cE "^\[ +$1 +\] .* ms\)$" "$scratch/cases"
}

# Leaves its line in $work/lines.
test_port() (
    name=$1 cache=$ports_cache/$1 scratch=$work/$1 kernel_package="" backport="" newest_cpu=""
    failures=() triple=$(port_field "$name" triple) emulator=$(port_field "$name" emulator)
    mkdir -p "$scratch" && : >"$scratch/cases"
    # shellcheck source=src/arch/aarch64/testing.sh
    . "src/arch/$name/testing.sh"

    if [ -z "$kernel_package" ]; then
        steps=(suite log installed)
    elif $quick; then
        steps=(log installed pmu)
    else
        steps=(suite log installed pmu kernel)
    fi
    bin=$(command "${BAZEL:-bazel}" info bazel-bin "--config=$name" 2>/dev/null)
    fetch || steps=() failures=(fetch)
    for step in "${steps[@]}"; do
        echo "==== $name: $step"
        $step || failures+=("$step")
    done

    verdict="ok (${steps[*]})"
    [ ${#failures[@]} = 0 ] || verdict="FAILED (${failures[*]})"
    printf '%-8s %s: %d passed, %d failed, %d skipped\n' "$name" "$verdict" "$(count OK)" \
        "$(count FAILED)" "$(count SKIPPED)" >>"$work/lines"
    [ ${#failures[@]} = 0 ]
)

all=$(cd src/arch && dirname -- */testing.sh | xargs)
names=() flags=() quick=false
for argument in "$@"; do
    if [ "$argument" = --quick ]; then
        quick=true
    elif [[ $argument == -* ]]; then
        flags+=("$argument")
    elif [[ " $all " == *" $argument "* ]]; then
        names+=("$argument")
    else
        echo "There is no port '$argument'; choose from ${all// /, }." >&2
        exit 2
    fi
done
[ ${#names[@]} != 0 ] || read -ra names <<<"$all"

work=$(mktemp -d) tool=$work/pmcsdk
trap 'chmod -R u+w "$work"; rm -rf "$work"' EXIT
bazel build //src/cli:pmcsdk && cp bazel-bin/src/cli/pmcsdk "$tool" || exit 1

status=0
for name in "${names[@]}"; do
    test_port "$name" || status=1
done
echo "==== the ports"
cat "$work/lines"
exit $status
