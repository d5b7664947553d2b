# Much of a file's compile time goes to headers and templates that its neighbours use too, so the
# files of a directory are compiled and linted as one unit. In return, a name in an unnamed
# namespace must be unique within its unit, subdirectories included.
set(ADAGROW_COMPILE_ALONE "^$" CACHE STRING "A regex of the sources to compile separately")

# Small directories that share a unit.
set(adagrow_shared_units
  support+table kernels+dataset+nn+trees ensemble+inference+explain stream+model
  events+runtime options+search_spaces estimator+distill onnx+html_report)

function(adagrow_compile_by_directory target)
  set_target_properties(${target} PROPERTIES
    UNITY_BUILD ON UNITY_BUILD_MODE GROUP UNITY_BUILD_RELOCATABLE ON)
  # GCC treats the sources as headers, in which a type from an unnamed namespace would be an error.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(RELATIVE_PATH source BASE_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE path)
    if(NOT source MATCHES "${ADAGROW_COMPILE_ALONE}" AND path MATCHES "^(src/|tests/|python/)?([^/]+)/")
      set(directory ${CMAKE_MATCH_2})
      set(unit ${adagrow_shared_units})
      list(FILTER unit INCLUDE REGEX "(^|\\+)${directory}(\\+|$)")
      list(APPEND unit ${directory})
      list(GET unit 0 unit)
      string(REPLACE + _ unit ${unit})
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${unit})
    endif()
  endforeach()
endfunction()

# Highway compiles a kernel file once for each instruction set, by having the file include itself.
# This replaces such files in the list `sources_variable` by one generated file that does so for all
# of them, so that Highway's headers are parsed once for each instruction set.
function(adagrow_merge_simd_sources sources_variable)
  set(sources ${${sources_variable}})
  set(includes "")
  foreach(source IN LISTS sources)
    if(source MATCHES "/src/kernels/" AND NOT source MATCHES "${ADAGROW_COMPILE_ALONE}")
      file(STRINGS ${source} is_simd REGEX "hwy/foreach_target.h")
      if(is_simd)
        cmake_path(GET source FILENAME name)
        string(APPEND includes "#include \"kernels/${name}\"  // NOLINT(bugprone-suspicious-include)\n")
        list(REMOVE_ITEM ${sources_variable} ${source})
      endif()
    endif()
  endforeach()
  set(unit ${PROJECT_BINARY_DIR}/unity_simd.cxx)
  # Each kernel file redefines the macro, so it is restored for the next instruction set.
  set(define "#undef HWY_TARGET_INCLUDE\n#define HWY_TARGET_INCLUDE \"unity_simd.cxx\"\n")
  file(CONFIGURE OUTPUT ${unit} CONTENT "${define}#include <hwy/foreach_target.h>\n${includes}${define}")
  set_source_files_properties(${unit} PROPERTIES
    SKIP_UNITY_BUILD_INCLUSION ON INCLUDE_DIRECTORIES ${PROJECT_BINARY_DIR})
  set(${sources_variable} ${${sources_variable}} ${unit} PARENT_SCOPE)
endfunction()
