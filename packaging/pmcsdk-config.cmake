# find_package(pmcsdk) gives pmcsdk::pmcsdk, the shared library, and pmcsdk::static.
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
    INTERFACE_LINK_LIBRARIES "dw;elf;z;pthread")
endif()

unset(_pmcsdk_prefix)
