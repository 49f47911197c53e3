# shellcheck shell=bash
# Builds our libraries from Debian's sources, where Debian has no packages of them: for musl, and for
# 32-bit PowerPC. It needs fetch.sh.
#
# Each make_* function runs in its package's source folder, with CC, CXX and AR set. It installs into
# $include and $lib, and may give $host to configure.

# shellcheck disable=SC2034
our_libraries=(zlib libunwind elfutils libiberty libpfm4 libmicrohttpd)

configure() {
    ./configure --quiet "--host=$host" --prefix=/ "--includedir=$include" "--libdir=$lib" "$@"
}

# usage: archive NAME SOURCE...
archive() {
    mkdir objects && printf '%s\n' "${@:2}" |
        xargs -P "$(nproc)" -I{} sh -c "\$CC \$CPPFLAGS \$CFLAGS -c -o objects/\$(basename {}).o {}" &&
        $AR rcs "$lib/lib$1.a" objects/* && rm -r objects
}

make_zlib() {
    CHOST=$host ./configure "--prefix=$PWD/rest" "--includedir=$include" "--libdir=$lib" && make install
}

# static_parts.sh names liblzma, which Debian's libunwind needs and this one does not. Debian has no
# libgcc_s for musl.
make_libunwind() {
    sed -i 's/-lgcc_s/-lgcc/' configure
    configure --disable-{tests,documentation,minidebuginfo,zlibdebuginfo,cxx-exceptions} \
        --disable-{coredump,ptrace,setjmp} && make -C src install && make install-includeHEADERS \
        install-nodist_includeHEADERS && $AR rcs "$lib/liblzma.a"
}

# musl has no argp and no fts. Only the command line and the search for kernel modules use them.
make_elfutils() {
    mkdir absent && echo 'struct argp; struct argp_state;' >absent/argp.h &&
        tee libdwfl/{argp-std,linux-kernel-modules}.c lib/{color,printversion}.c </dev/null &&
        CPPFLAGS+=" -I$PWD/absent" CFLAGS+=" -O1 -Wno-error" configure \
            --disable-{nls,debuginfod,libdebuginfod,demangler,symbol-versioning} --without-{bzlib,lzma,zstd} \
            ac_cv_search_{argp_parse,fts_close,_obstack_free}="none required" || return
    sed -i -E '/dwfl_(standard_argp|linux_kernel_)/d' libdw/libdw.map
    for folder in lib libelf libcpu backends libebl libdwelf libdwfl libdw; do
        make -C $folder || return
    done
    for folder in libelf libdwfl libdw; do
        make -C $folder install || return
    done
}

make_libiberty() {
    CPPFLAGS+=" -Iinclude" archive iberty libiberty/{rust-demangle,safe-ctype}.c
}

make_libpfm4() {
    make -C lib "CC=$CC" "ARCH=${host%%-*}" DBG= "OPTIM=$CFLAGS" "LIBDIR=$lib" LDCONFIG=: install &&
        cp -r include/perfmon "$include"
}

make_libmicrohttpd() {
    configure --disable-{https,doc,examples,curl,nls,static} && make -C src/include install &&
        make -C src/microhttpd install-libLTLIBRARIES
}

make_googletest() {
    local part
    cp -r googletest/include/* googlemock/include/* /usr/include/nlohmann "$include" || return
    for part in test mock; do
        CC=$CXX CFLAGS+=" -O0" CPPFLAGS+=" -Igoogle$part" archive "g$part" "google$part/src/g$part-all.cc" || return
    done
    CC=$CXX archive gtest_main googletest/src/gtest_main.cc
}

# usage: build_from_source ROOT HOST CC CXX AR PACKAGE...   HOST is a triple, as in ROOT/usr/lib/HOST.
# Packages that ROOT already has are passed over.
build_from_source() (
    root=$1 host=$2 include=$1/usr/include lib=$1/usr/lib/$2 sources=$1.sources
    export CC=$3 CXX=$4 AR=$5 CFLAGS="-O2 -fPIC" CPPFLAGS=-I$include MAKEFLAGS=-j$(($(nproc) + 1))
    export LDFLAGS="-L$lib -Wl,-rpath-link,$lib"
    rm -rf "$sources"
    for package in "${@:6}"; do
        [ ! -e "$root/$package.done" ] || continue
        echo "Building $package for $host" >&2
        [ -d "$sources" ] || new_source_state "$sources/apt" || exit
        mkdir -p "$include" "$lib" "$sources/$package" && cd "$sources/$package" || exit
        if ! { private_apt "$sources/apt" all apt-get source "$package" && cd -- */ && "make_$package"; } >"$sources/log" 2>&1; then
            tail -n 30 "$sources/log" >&2
            echo "Could not build $package; the whole log is $sources/log" >&2
            exit 1
        fi
        rm -f "$lib"/*.la && touch "$root/$package.done"
    done
    rm -rf "$sources"
)
