# shellcheck shell=bash
# Building for musl on Debian, which has the C library and none of our other libraries for it. It needs
# packages.sh.

# shellcheck source=tools/ports/fetch.sh
. tools/ports/fetch.sh
# shellcheck source=tools/ports/from_source.sh
. tools/ports/from_source.sh

musl_root=$ports_cache/musl
musl_host=$(uname -m)-linux-musl
musl_libraries=$musl_root/usr/lib/$musl_host

# musl-gcc sees no other headers than musl's, so this one adds the kernel's, our libraries' and, for the
# tests, those of C++. What it links looks for libraries where an installed tree has them.
write_musl_compiler() {
    local multiarch version runtime
    multiarch=$(gcc -print-multiarch) version=$(gcc -dumpversion) runtime=$(dirname "$(gcc -print-libgcc-file-name)")
    mkdir -p "$musl_root/usr/include" "$musl_root/c++/bits" "$musl_libraries" &&
        cp -u tools/ports/musl/bits/* "$musl_root/c++/bits" &&
        ln -sfn /usr/include/{linux,asm-generic} "/usr/include/$multiarch/asm" "$musl_root/usr/include" &&
        ln -sf "$runtime/libsupc++.a" "$musl_libraries" || return
    cat >"$musl_root/gcc" <<END
#!/bin/sh
case " \$* " in
*.cc\ * | *c++*)
    set -- -isystem"$musl_root/c++" -isystem/usr/include/c++/$version \\
        -isystem/usr/include/$multiarch/c++/$version "\$@"
    ;;
esac
exec musl-gcc "\$@" -idirafter "$musl_root/usr/include" -L"$musl_libraries" \\
    -Wl,-rpath-link,"$musl_libraries",--eh-frame-hdr \\
    -Wl,-rpath,'\$ORIGIN:\$ORIGIN/pmcsdk:\$ORIGIN/../lib/pmcsdk'
END
    chmod +x "$musl_root/gcc" &&
        musl-gcc -D_GNU_SOURCE -O2 -fPIC -c tools/ports/musl/cxx_runtime.c -o "$musl_root/cxx_runtime.o" &&
        ar rcs "$musl_libraries/libcxx_runtime.a" "$musl_root/cxx_runtime.o" &&
        echo "GROUP($runtime/libstdc++.a $runtime/libgcc_eh.a -lcxx_runtime)" >"$musl_libraries/libstdc++.so"
}

# usage: need_musl [PACKAGE...]   Prints Bazel's flag for the compiler.
need_musl() {
    install_packages musl-tools dpkg-dev m4 && write_musl_compiler &&
        build_from_source "$musl_root" "$musl_host" "$musl_root/gcc" "$musl_root/gcc" ar \
            "${our_libraries[@]}" "$@" && echo "--repo_env=CC=$musl_root/gcc"
}

# usage: bring_musl_libraries PREFIX   Not into PREFIX/lib, where programs for glibc might find them.
bring_musl_libraries() {
    cp -L --remove-destination "$musl_libraries"/lib{z,dw,elf,pfm,unwind,"unwind-$(uname -m)"}.so.? "$musl_libraries"/libmicrohttpd.so.12 "$1/lib/pmcsdk"
}
