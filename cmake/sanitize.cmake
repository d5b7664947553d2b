# The builds of `./dev sanitize` and `./dev fuzz`, which need Clang.
set(ADAGROW_SANITIZE "" CACHE STRING "address (with undefined behaviour and the fuzzer), or thread")

if(ADAGROW_SANITIZE STREQUAL "address")
  set(sanitizers -fsanitize=address,undefined,float-cast-overflow)
  add_compile_options(-fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS -fsanitize=fuzzer-no-link
    -fsanitize-coverage-ignorelist=${PROJECT_SOURCE_DIR}/tests/fuzz/untraced.txt)
elseif(ADAGROW_SANITIZE)
  set(sanitizers -fsanitize=${ADAGROW_SANITIZE})
endif()

if(ADAGROW_BUILD_TESTS)  # In any build, so that the lint sees it.
  add_library(sanitizer_defaults OBJECT tests/sanitizer_defaults.cc)
  set(reporting log_path=${PROJECT_BINARY_DIR}/reports/report)
  find_program(SYMBOLIZER llvm-symbolizer)
  if(SYMBOLIZER)
    string(APPEND reporting :external_symbolizer_path=${SYMBOLIZER})
  endif()
  target_compile_definitions(sanitizer_defaults PRIVATE ADAGROW_REPORTING="${reporting}")
endif()

if(ADAGROW_SANITIZE)
  add_compile_options(${sanitizers} -fno-omit-frame-pointer)
  # Abseil's hash tables must keep the layout that its library was built with.
  add_compile_definitions(NDEBUG_SANITIZER)
  # The runtime is shared, so that Python can load the same one as the programs that it starts.
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-resource-dir OUTPUT_VARIABLE resources
    OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  add_link_options(${sanitizers} -shared-libsan LINKER:-rpath,${resources}/lib/linux)
  link_libraries($<BUILD_INTERFACE:$<TARGET_OBJECTS:sanitizer_defaults>>)
  # Clang would link its own OpenMP beside GCC's, which oneDNN and LightGBM use.
  execute_process(COMMAND c++ -print-file-name=include OUTPUT_VARIABLE gcc_headers
    OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set(OpenMP_CXX_FLAGS "-fopenmp=libgomp -idirafter${gcc_headers}")
  set(OpenMP_CXX_LIB_NAMES gomp)
  find_library(OpenMP_gomp_LIBRARY gomp REQUIRED)
endif()
