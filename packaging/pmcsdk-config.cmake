# find_package(pmcsdk) gives pmcsdk::pmcsdk, the shared library, and pmcsdk::static.
# pmcsdk::fully_static is for a program that is linked with -static.
# pmcsdk::http and pmcsdk::http_static are the same with the HTTP library.
# pmcsdk::heap and pmcsdk::heap_static are the same with the wrappers of malloc, for an executable.
get_filename_component(_pmcsdk_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

if(NOT TARGET pmcsdk::pmcsdk)
  add_library(pmcsdk::pmcsdk SHARED IMPORTED)
  set_target_properties(pmcsdk::pmcsdk PROPERTIES
    IMPORTED_LOCATION "${_pmcsdk_prefix}/lib/libpmcsdk.so.1"
    IMPORTED_SONAME libpmcsdk.so.1
    INTERFACE_INCLUDE_DIRECTORIES "${_pmcsdk_prefix}/include")

  add_library(pmcsdk::static STATIC IMPORTED)
  set_target_properties(pmcsdk::static PROPERTIES
    IMPORTED_LOCATION "${_pmcsdk_prefix}/lib/libpmcsdk.a"
    INTERFACE_INCLUDE_DIRECTORIES "${_pmcsdk_prefix}/include"
    INTERFACE_LINK_LIBRARIES "pthread")

  add_library(pmcsdk::fully_static INTERFACE IMPORTED)
  set_target_properties(pmcsdk::fully_static PROPERTIES
    INTERFACE_INCLUDE_DIRECTORIES "${_pmcsdk_prefix}/include"
    INTERFACE_LINK_OPTIONS "LINKER:@${_pmcsdk_prefix}/lib/pmcsdk/static.flags"
    INTERFACE_LINK_LIBRARIES "-L${_pmcsdk_prefix}/lib/pmcsdk;${_pmcsdk_prefix}/lib/pmcsdk/libstatic_pmcsdk.a")

  # No program calls these, so the linker must be told to keep them.
  add_library(pmcsdk::http INTERFACE IMPORTED)
  set_target_properties(pmcsdk::http PROPERTIES INTERFACE_LINK_LIBRARIES
    "-Wl,--push-state,--no-as-needed;${_pmcsdk_prefix}/lib/libpmcsdk_http.so.1;-Wl,--pop-state;pmcsdk::pmcsdk")

  add_library(pmcsdk::http_static STATIC IMPORTED)
  set_target_properties(pmcsdk::http_static PROPERTIES
    IMPORTED_LOCATION "${_pmcsdk_prefix}/lib/libpmcsdk_http.a"
    INTERFACE_LINK_OPTIONS "LINKER:--undefined=pmcsdk_http_serve_1"
    INTERFACE_LINK_LIBRARIES "microhttpd;pmcsdk::static")

  # pmcsdk-heap.pc gives the reasons for these flags.
  add_library(pmcsdk::heap STATIC IMPORTED)
  add_library(pmcsdk::heap_static STATIC IMPORTED)
  set_target_properties(pmcsdk::heap pmcsdk::heap_static PROPERTIES
    IMPORTED_LOCATION "${_pmcsdk_prefix}/lib/libpmcsdk_heap.a"
    INTERFACE_LINK_OPTIONS "LINKER:@${_pmcsdk_prefix}/lib/pmcsdk/heap.flags;LINKER:--no-as-needed")
  set_target_properties(pmcsdk::heap PROPERTIES INTERFACE_LINK_LIBRARIES pmcsdk::pmcsdk)
  set_target_properties(pmcsdk::heap_static PROPERTIES INTERFACE_LINK_LIBRARIES pmcsdk::static)
endif()

unset(_pmcsdk_prefix)
