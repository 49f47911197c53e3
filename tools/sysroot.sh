# shellcheck shell=bash
# Building against an older glibc, so that a package runs on every system that we support.

OLDEST_GLIBC=2.34

# Prints the folder that has that glibc.
need_sysroot() {
    local platform=64 prefix
    [ "$(uname -m)" = x86_64 ] || platform=$(uname -m)
    prefix=$(need_from_conda "glibc$1" "sysroot_linux-$platform=$1") || return
    echo "$prefix/$(uname -m)-conda-linux-gnu/sysroot"
}

# Prints a compiler that takes libc from the oldest sysroot, and other libraries from this machine.
need_portable_compiler() {
    local root libraries
    root=$(need_sysroot $OLDEST_GLIBC) && libraries=/usr/lib/$(gcc -print-multiarch) || return
    cat >"$root/gcc" <<END
#!/bin/sh
exec gcc --sysroot="$root" -B"$root/usr/lib64" -L"$root/usr/lib64" -L"$root/lib64" "\$@" \\
    -idirafter /usr/include -idirafter /usr/include/${libraries##*/} -L$libraries \\
    -Wl,-rpath-link,"$root/lib64":$libraries
END
    chmod +x "$root/gcc" && echo "$root/gcc"
}
