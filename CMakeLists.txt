cmake_minimum_required(VERSION 4.4)
project(adagrow VERSION 0.1.0 LANGUAGES CXX)

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "adagrow needs GCC 16 or later, not ${CMAKE_CXX_COMPILER_VERSION}")
endif()

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)

option(ADAGROW_BUILD_TESTS "Build the tests and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(ADAGROW_BUILD_PYTHON "Build the Python package" ${PROJECT_IS_TOP_LEVEL})

include(GNUInstallDirs)
# CMake would otherwise prefer the system's copy of a library to the environment's.
list(APPEND CMAKE_PREFIX_PATH $ENV{CONDA_PREFIX})
include(cmake/sanitize.cmake)
include(cmake/system_library.cmake)
include(cmake/unity.cmake)

find_package(Arrow CONFIG REQUIRED)
find_package(Parquet CONFIG REQUIRED)
find_package(CLI11 CONFIG REQUIRED)
find_package(Crc32c CONFIG REQUIRED)
find_package(dnnl CONFIG REQUIRED)
find_package(EXPAT REQUIRED)
find_package(fmt CONFIG REQUIRED)
find_package(hwy 1.4 CONFIG REQUIRED)
find_package(ICU REQUIRED COMPONENTS uc)
find_package(indicators CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(OpenMP REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(Protobuf CONFIG REQUIRED)
find_package(simdjson CONFIG REQUIRED)
find_package(Threads REQUIRED)
find_package(tomlplusplus CONFIG REQUIRED)
find_path(HTTPLIB_INCLUDE_DIR httplib.h REQUIRED)  # Its own package would link OpenSSL.
find_library(LIGHTGBM_LIBRARY NAMES _lightgbm REQUIRED)
find_library(XXHASH_LIBRARY xxhash REQUIRED)
find_library(ZIP_LIBRARY zip REQUIRED)
adagrow_find_system_library(farmhash farmhash.h libfarmhash.a farmhash)
adagrow_find_system_library(gloo gloo gloo)

# Designated initialisers leave out the fields that keep their defaults.
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wno-missing-field-initializers)

set(light_optimization $<$<NOT:$<CONFIG:Debug>>:-O1>)  # For code that is not hot.

# Protobuf links 70 libraries, in each of which the loader would search for every later symbol.
add_link_options(LINKER:--as-needed)

# The schemas of event files, ONNX and tf.train.Example. Their code is generated when configuring, so
# that the lint needs no build.
set(generated ${PROJECT_BINARY_DIR}/generated)
foreach(schema events/event onnx/onnx readers/example)
  set(schema ${PROJECT_SOURCE_DIR}/src/${schema}.proto)
  cmake_path(GET schema PARENT_PATH directory)
  cmake_path(GET schema STEM name)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${schema})
  if(${schema} IS_NEWER_THAN ${generated}/${name}.pb.cc)
    get_target_property(protoc protobuf::protoc LOCATION)
    file(MAKE_DIRECTORY ${generated})
    execute_process(COMMAND ${protoc} --cpp_out=${generated} ${name}.proto
      WORKING_DIRECTORY ${directory} COMMAND_ERROR_IS_FATAL ANY)
  endif()
endforeach()
add_library(adagrow_protos OBJECT ${generated}/event.pb.cc ${generated}/example.pb.cc
  ${generated}/onnx.pb.cc)
set_target_properties(adagrow_protos PROPERTIES EXPORT_COMPILE_COMMANDS OFF UNITY_BUILD ON)
target_compile_options(adagrow_protos PRIVATE -w -Og)
target_include_directories(adagrow_protos SYSTEM PUBLIC $<BUILD_INTERFACE:${generated}>)
# Arrow loads the full library anyway. The lite one beside it would define its symbols twice.
target_link_libraries(adagrow_protos PUBLIC protobuf::libprotobuf)

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS src/*.cc)
list(FILTER library_sources EXCLUDE REGEX "/src/cluster/gloo/")
adagrow_merge_simd_sources(library_sources)

# These run once for a command, an iteration or a connection, and never once for a row. They compile
# much faster with less optimization.
set(setup_code "/src/(distill|estimator|events|html_report|onnx|options|runtime|search_spaces|storage)/")
string(APPEND setup_code "|/src/server/(http_server|model_versions|served_model).cc")
set(setup_sources ${library_sources})
list(FILTER setup_sources INCLUDE REGEX ${setup_code})
list(FILTER library_sources EXCLUDE REGEX ${setup_code})
add_library(adagrow_setup OBJECT ${setup_sources})
target_compile_options(adagrow_setup PRIVATE $<$<NOT:$<CONFIG:Debug>>:-Og>)

add_library(adagrow STATIC ${library_sources} $<TARGET_OBJECTS:adagrow_setup>)
add_library(adagrow::adagrow ALIAS adagrow)
target_compile_features(adagrow PUBLIC cxx_std_23)
foreach(target IN ITEMS adagrow adagrow_setup)
  adagrow_compile_by_directory(${target})
  target_include_directories(${target} PRIVATE src
    PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
  target_link_libraries(${target} PRIVATE
    adagrow_protos absl::flat_hash_map absl::strings Arrow::arrow_shared Crc32c::crc32c DNNL::dnnl
    EXPAT::EXPAT fmt::fmt hwy::hwy ICU::uc nlohmann_json::nlohmann_json OpenMP::OpenMP_CXX
    OpenSSL::Crypto Parquet::parquet_shared simdjson::simdjson Threads::Threads
    tomlplusplus::tomlplusplus ${LIGHTGBM_LIBRARY} ${XXHASH_LIBRARY} ${ZIP_LIBRARY} ${CMAKE_DL_LIBS})
endforeach()
target_include_directories(adagrow_setup SYSTEM PRIVATE ${HTTPLIB_INCLUDE_DIR})
set_source_files_properties(src/support/version.cc PROPERTIES
  COMPILE_DEFINITIONS ADAGROW_VERSION="${PROJECT_VERSION}")
if(TARGET adagrow_system::farmhash)
  target_link_libraries(adagrow PRIVATE adagrow_system::farmhash)
  set_property(SOURCE src/features/fingerprint.cc PROPERTY COMPILE_DEFINITIONS ADAGROW_HAS_FARMHASH)
endif()
# The kernels are compiled for SSE2, AVX2 and AVX-512, or for NEON. The instruction sets between
# those add nothing for floats, and the kernels need a vector length that is fixed when compiled.
set(skipped_targets
  HWY_SSSE3 HWY_SSE4 HWY_AVX3_DL HWY_AVX3_ZEN4 HWY_AVX3_SPR HWY_AVX10_2 HWY_ALL_SVE HWY_RVV)
list(JOIN skipped_targets "|" skipped_targets)
set(highway_targets "HWY_DISABLED_TARGETS=(${skipped_targets})")
target_compile_definitions(adagrow PRIVATE ${highway_targets})

# Gloo stays out of every process but a cluster's, which loads this from beside the program.
if(TARGET adagrow_system::gloo)
  add_library(adagrow_gloo MODULE src/cluster/gloo/gloo_transport.cc)
  set_target_properties(adagrow_gloo PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
  target_include_directories(adagrow_gloo PRIVATE src)
  target_link_libraries(adagrow_gloo PRIVATE adagrow_system::gloo Threads::Threads)
  target_compile_options(adagrow_gloo PRIVATE -O3)  # For the sums.
  add_dependencies(adagrow adagrow_gloo)
endif()

# For programs of this project, which may also use the headers under src/.
add_library(adagrow_internal INTERFACE)
target_include_directories(adagrow_internal INTERFACE src .)
target_compile_definitions(adagrow_internal INTERFACE ${highway_targets})
target_link_libraries(adagrow_internal INTERFACE adagrow fmt::fmt nlohmann_json::nlohmann_json)

# The text of reports, which the Python package prints too.
set(report_text_source ${PROJECT_SOURCE_DIR}/cli/describe.cc)
add_library(adagrow_report_text OBJECT ${report_text_source})
target_compile_options(adagrow_report_text PRIVATE ${light_optimization})
target_link_libraries(adagrow_report_text PUBLIC adagrow_internal)

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cc)
list(REMOVE_ITEM cli_sources ${report_text_source})
add_executable(adagrow_cli ${cli_sources})
adagrow_compile_by_directory(adagrow_cli)
target_compile_options(adagrow_cli PRIVATE ${light_optimization})
set_target_properties(adagrow_cli PROPERTIES OUTPUT_NAME adagrow)
target_link_libraries(adagrow_cli PRIVATE adagrow_report_text CLI11::CLI11 indicators::indicators)

if(ADAGROW_BUILD_PYTHON)
  add_subdirectory(python)
endif()
if(PROJECT_IS_TOP_LEVEL AND NOT SKBUILD)
  include(cmake/install.cmake)
endif()

if(ADAGROW_BUILD_TESTS)
  foreach(benchmark IN ITEMS iterations step trees commands)
    add_executable(bench_${benchmark} bench/${benchmark}.cc)
    target_link_libraries(bench_${benchmark} PRIVATE adagrow_internal)
  endforeach()
  enable_testing()
  add_subdirectory(tests)
endif()
