# Defines the target adagrow_system::NAME for a library that conda-forge lacks, if the system has it.
# `header` is the file or directory of its headers. Only that is put on the include path, since the
# system's other headers would hide the environment's.
function(adagrow_find_system_library name header)
  find_path(${name}_INCLUDE_DIR ${header} PATHS /usr/include NO_CMAKE_FIND_ROOT_PATH)
  find_library(${name}_LIBRARY NAMES ${ARGN} PATHS /usr/lib /usr/lib/${CMAKE_SYSTEM_PROCESSOR}-linux-gnu
    NO_CMAKE_FIND_ROOT_PATH)
  if(NOT ${name}_INCLUDE_DIR OR NOT ${name}_LIBRARY)
    message(STATUS "Building without ${name}")
    return()
  endif()
  set(headers ${PROJECT_BINARY_DIR}/generated/${name})
  file(MAKE_DIRECTORY ${headers})
  file(CREATE_LINK ${${name}_INCLUDE_DIR}/${header} ${headers}/${header} SYMBOLIC)
  add_library(adagrow_system::${name} UNKNOWN IMPORTED GLOBAL)
  set_target_properties(adagrow_system::${name} PROPERTIES
    IMPORTED_LOCATION ${${name}_LIBRARY} INTERFACE_INCLUDE_DIRECTORIES ${headers})
endfunction()
