# What scripts make: the sources `generated_sources`, and the objects `private_copies`.

include(CheckIncludeFile)
foreach(need libunwind.h:libunwind-dev elfutils/libdw.h:libdw-dev zlib.h:zlib1g-dev perfmon/pfmlib.h:libpfm4-dev)
  string(REPLACE ":" ";" need ${need})
  list(GET need 0 header)
  list(GET need 1 package)
  string(MAKE_C_IDENTIFIER PMCSDK_HAS_${header} found)
  check_include_file(${header} ${found})
  if(NOT ${found})
    unset(${found} CACHE)
    message(FATAL_ERROR "pmcsdk needs ${header}; on Debian, install ${package}")
  endif()
endforeach()

set(html ${PROJECT_SOURCE_DIR}/src/export/html)
file(GLOB page CONFIGURE_DEPENDS ${html}/page/*.css ${html}/page/*.js)
list(REMOVE_ITEM page ${html}/page/main.js)
set(page ${html}/page/page.html ${page} ${html}/page/main.js)
add_custom_command(OUTPUT page.c COMMAND ${html}/embed.sh ${page} > page.c DEPENDS ${page} VERBATIM)

pmcsdk_sources(helper symbols/helper)
add_custom_command(OUTPUT helper.c
  COMMAND ${compiler} ${c_flags} -I${PROJECT_SOURCE_DIR} ${helper} -o helper -ldw -lelf
    -Os -g0 -fPIE -pie -s -Wl,-z,norelro
  COMMAND ${PROJECT_SOURCE_DIR}/tools/program_array.sh pmcsdk_helper_image helper helper.c
  DEPENDS ${helper} VERBATIM)

set(generated_sources ${PROJECT_BINARY_DIR}/page.c ${PROJECT_BINARY_DIR}/helper.c)

function(pmcsdk_private_copy name function library)
  set(copy ${PROJECT_BINARY_DIR}/${name}.o)
  add_custom_command(OUTPUT ${copy} VERBATIM COMMAND ${PROJECT_SOURCE_DIR}/tools/private_copy.sh
    ${library} ${function} ${name} ${copy} ${CMAKE_OBJCOPY} ${compiler})
  set(private_copies ${private_copies} ${copy} PARENT_SCOPE)
endfunction()

set(private_copies "")
pmcsdk_private_copy(pmcsdk_runtime_demangle __gcclibcxx_demangle_callback libsupc++.a)
pmcsdk_private_copy(pmcsdk_rust_demangle rust_demangle_callback libiberty.a)
