# For FetchContent and add_subdirectory. It gives the targets of packaging/pmcsdk-config.cmake, and
# builds only those that are used. The tool, the tests and the packages are built by Bazel.
cmake_minimum_required(VERSION 3.18)
project(pmcsdk LANGUAGES C)

include(tools/cmake/helpers.cmake)
include(tools/cmake/generated.cmake)

# ---- The library ----

pmcsdk_sources(core base model kern_iface events modules symbols unwind capture producers analysis log
  export settings sinks signals runtime interpose arch/ppc7450 arch/${port})
list(FILTER core EXCLUDE REGEX "/(diff[a-z_]*|regression|annotated|testing|helper/[a-z_]*)\\.c$")
if(port STREQUAL i386)
  list(APPEND core src/arch/x86_64/x86.c src/arch/x86_64/x86_calls.c)
elseif(port STREQUAL powerpc)
  list(APPEND core src/arch/ppc64le/power.c src/arch/ppc64le/power_calls.c)
endif()
pmcsdk_objects(pmcsdk_core ${core} ${generated_sources})
target_sources(pmcsdk_core PRIVATE ${private_copies})

pmcsdk_shared(pmcsdk exports.map $<TARGET_OBJECTS:pmcsdk_core> ${private_copies})
add_dependencies(pmcsdk pmcsdk_core)
pmcsdk_merged(pmcsdk_static pmcsdk_core ${private_copies})
target_link_libraries(pmcsdk_static INTERFACE -pthread)
add_library(pmcsdk::pmcsdk ALIAS pmcsdk)
add_library(pmcsdk::static ALIAS pmcsdk_static)

# ---- For a program that is linked with -static ----

pmcsdk_objects(pmcsdk_loader src/static/loader.c)
set(parts ${PROJECT_BINARY_DIR}/pmcsdk)
add_custom_command(OUTPUT ${parts}/static.flags
  COMMAND ${CMAKE_COMMAND} -E make_directory ${parts}
  COMMAND ${PROJECT_SOURCE_DIR}/packaging/static_parts.sh $<TARGET_FILE:pmcsdk_static>
    $<TARGET_OBJECTS:pmcsdk_loader> ${parts} ${CMAKE_OBJCOPY} ${CMAKE_NM} ${CMAKE_AR} ${compiler}
  DEPENDS pmcsdk_static pmcsdk_loader $<TARGET_OBJECTS:pmcsdk_loader> VERBATIM)
add_custom_target(pmcsdk_static_parts DEPENDS ${parts}/static.flags)
pmcsdk_interface(fully_static -L${parts} ${parts}/libstatic_pmcsdk.a)
target_link_options(pmcsdk_as_fully_static INTERFACE LINKER:@${parts}/static.flags)
add_dependencies(pmcsdk_as_fully_static pmcsdk_static_parts)

# ---- The HTTP endpoint. No program calls it, so the linker must be told to keep it. ----

pmcsdk_sources(http http base)
list(FILTER http EXCLUDE REGEX "/allocations\\.c$")
pmcsdk_objects(pmcsdk_http_objects ${http})
pmcsdk_shared(pmcsdk_http http_exports.map $<TARGET_OBJECTS:pmcsdk_http_objects>)
target_link_libraries(pmcsdk_http PRIVATE microhttpd)
pmcsdk_merged(pmcsdk_http_static pmcsdk_http_objects)
pmcsdk_interface(http -Wl,--push-state,--no-as-needed pmcsdk_http -Wl,--pop-state pmcsdk)
pmcsdk_interface(http_static -Wl,--undefined=pmcsdk_http_serve_1 pmcsdk_http_static microhttpd pmcsdk_static)

# ---- The wrappers of malloc. packaging/pmcsdk-heap.pc gives the reasons for the flags. ----

pmcsdk_sources(allocators allocators)
pmcsdk_objects(pmcsdk_heap_objects ${allocators})
pmcsdk_merged(pmcsdk_heap pmcsdk_heap_objects)
target_link_options(pmcsdk_heap INTERFACE LINKER:@${PROJECT_SOURCE_DIR}/packaging/heap.flags
  LINKER:--no-as-needed)
pmcsdk_interface(heap pmcsdk_heap pmcsdk)
pmcsdk_interface(heap_static pmcsdk_heap pmcsdk_static)
