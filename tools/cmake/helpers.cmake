# The flags, the port and the functions that CMakeLists.txt uses.

# The library is built the same way whatever the server asks for itself: optimized, and with no
# sanitizer or link-time optimizer. This holds only in our folder.
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)
set(CMAKE_UNITY_BUILD OFF)
set(c_flags -std=c11 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -U_TIME_BITS -O2 -g -funwind-tables -fno-lto
  -fno-sanitize=all -w)

# For the scripts, which call the compiler themselves.
separate_arguments(compiler UNIX_COMMAND "${CMAKE_C_FLAGS} ${CMAKE_EXE_LINKER_FLAGS}")
list(FILTER compiler INCLUDE REGEX "^(-[BILm]|--sysroot=|--target=|-idirafter.|-isystem.|-specs=)")
if(CMAKE_SYSROOT)
  list(APPEND compiler --sysroot=${CMAKE_SYSROOT})
endif()
if(CMAKE_C_COMPILER_TARGET)
  list(APPEND compiler --target=${CMAKE_C_COMPILER_TARGET})
endif()
list(PREPEND compiler ${CMAKE_C_COMPILER})

execute_process(COMMAND ${compiler} -dumpmachine OUTPUT_VARIABLE machine OUTPUT_STRIP_TRAILING_WHITESPACE)
if(machine MATCHES "^(x86_64|i.86)-" AND CMAKE_SIZEOF_VOID_P EQUAL 4)
  set(port i386)
elseif(machine MATCHES "^(x86_64|aarch64)-")
  set(port ${CMAKE_MATCH_1})
elseif(machine MATCHES "^arm")
  set(port armhf)
elseif(machine MATCHES "^(powerpc|ppc)64le-")
  set(port ppc64le)
elseif(machine MATCHES "^(powerpc|ppc)-")
  set(port powerpc)
else()
  message(FATAL_ERROR "pmcsdk has no port to ${machine}")
endif()

# All the C files in those folders of src/.
function(pmcsdk_sources variable)
  list(TRANSFORM ARGN REPLACE "(.+)" "${PROJECT_SOURCE_DIR}/src/\\1/*.c")
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${ARGN})
  set(${variable} ${files} PARENT_SCOPE)
endfunction()

# No loop may become a call of libc where the signal handler or malloc can reach it. The rest is made
# small, because a host that locks its memory pays for all that it links.
function(pmcsdk_objects name)
  add_library(${name} OBJECT EXCLUDE_FROM_ALL ${ARGN})
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
  target_include_directories(${name} BEFORE PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
  target_compile_options(${name} PRIVATE ${c_flags} -UPMCSDK_DISABLE)
  foreach(file ${ARGN})
    if(file MATCHES "src/(allocators|arch|base|capture|kern_iface|unwind)/[a-z_0-9/]*\\.c$")
      set_source_files_properties(${file} PROPERTIES COMPILE_OPTIONS -fno-builtin)
    elseif(NOT file MATCHES "src/(interpose|model|signals)/[a-z_]*\\.c$")
      set_source_files_properties(${file} PROPERTIES COMPILE_OPTIONS -Os)
    endif()
  endforeach()
endfunction()

function(pmcsdk_shared name exports)
  add_library(${name} SHARED EXCLUDE_FROM_ALL ${ARGN})
  set_target_properties(${name} PROPERTIES SOVERSION 1 LINKER_LANGUAGE C)
  target_include_directories(${name} SYSTEM INTERFACE ${PROJECT_SOURCE_DIR}/include)
  target_link_options(${name} PRIVATE -pthread -fuse-ld=bfd
    LINKER:--version-script=${PROJECT_SOURCE_DIR}/packaging/${exports},--build-id,-z,now,-z,nodelete)
endfunction()

# An archive with one member, as tools/bazel/merge.bzl explains.
function(pmcsdk_merged name objects)
  set(merged ${PROJECT_BINARY_DIR}/${name}.o)
  add_custom_command(OUTPUT ${merged}
    COMMAND ${PROJECT_SOURCE_DIR}/tools/merge_objects.sh ${merged} ${CMAKE_OBJCOPY} --localize-hidden
      -- ${compiler} $<TARGET_OBJECTS:${objects}> ${ARGN}
    DEPENDS ${objects} $<TARGET_OBJECTS:${objects}> COMMAND_EXPAND_LISTS VERBATIM)
  add_library(${name} STATIC EXCLUDE_FROM_ALL ${merged})
  set_target_properties(${name} PROPERTIES LINKER_LANGUAGE C)
  target_include_directories(${name} SYSTEM INTERFACE ${PROJECT_SOURCE_DIR}/include)
endfunction()

# pmcsdk::NAME, which links the rest.
function(pmcsdk_interface name)
  add_library(pmcsdk_as_${name} INTERFACE)
  target_include_directories(pmcsdk_as_${name} SYSTEM INTERFACE ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(pmcsdk_as_${name} INTERFACE ${ARGN})
  add_library(pmcsdk::${name} ALIAS pmcsdk_as_${name})
endfunction()
