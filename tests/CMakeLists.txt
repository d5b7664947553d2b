find_package(GTest CONFIG REQUIRED)
find_package(rapidcheck CONFIG REQUIRED)
include(GoogleTest)

# Tests take longer to optimise than to run.
add_compile_options(-O0)

# The unit tests replay the seeds through these, and libFuzzer looks for new ones.
file(GLOB fuzz_sources CONFIGURE_DEPENDS fuzz/*.cc)
add_library(fuzz_targets OBJECT ${fuzz_sources})
adagrow_compile_by_directory(fuzz_targets)
target_compile_definitions(fuzz_targets PRIVATE ADAGROW_TESTS="${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(fuzz_targets PUBLIC adagrow_internal Crc32c::crc32c)
if(ADAGROW_SANITIZE STREQUAL "address")
  target_compile_options(fuzz_targets PRIVATE -O1)
  add_executable(fuzz)
  target_link_libraries(fuzz PRIVATE fuzz_targets -fsanitize=fuzzer -static-libsan)
endif()

file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.cc)
add_executable(unit_tests ${unit_sources})
adagrow_compile_by_directory(unit_tests)
target_link_libraries(unit_tests PRIVATE fuzz_targets hwy::hwy GTest::gmock_main rapidcheck)
gtest_discover_tests(unit_tests DISCOVERY_MODE PRE_TEST PROPERTIES ENVIRONMENT RC_PARAMS=seed=1)

file(GLOB conformance_sources CONFIGURE_DEPENDS conformance/*.cc)
add_executable(conformance ${conformance_sources})
adagrow_compile_by_directory(conformance)
target_link_libraries(conformance PRIVATE adagrow_internal)

# They link the public interface alone, as a user's program does.
foreach(example train custom_builder custom_generator multi_head)
  add_executable(example_${example} ${PROJECT_SOURCE_DIR}/examples/${example}.cc)
  target_link_libraries(example_${example} PRIVATE adagrow::adagrow)
endforeach()
