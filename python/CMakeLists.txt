# The extension adagrow._core. In the build directory, python/adagrow is the whole package.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module
  OPTIONAL_COMPONENTS Development.SABIModule)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

file(GLOB binding_sources CONFIGURE_DEPENDS bindings/*.cc)
nanobind_add_module(_core STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS ${binding_sources})
adagrow_compile_by_directory(_core)
target_compile_options(_core PRIVATE ${light_optimization})
target_link_libraries(_core PRIVATE adagrow_report_text)
# Only the module's entry is exported, so that nothing clashes with another extension's symbols.
target_link_options(_core PRIVATE LINKER:--exclude-libs,ALL)

get_directory_property(own_targets BUILDSYSTEM_TARGETS)
list(REMOVE_ITEM own_targets _core)
set_target_properties(${own_targets} PROPERTIES EXPORT_COMPILE_COMMANDS OFF UNITY_BUILD ON)
foreach(runtime IN LISTS own_targets)
  target_compile_options(${runtime} PRIVATE -w)
endforeach()

set(package ${CMAKE_CURRENT_BINARY_DIR}/adagrow)
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/adagrow adagrow/*.py*)
foreach(module IN LISTS modules ITEMS py.typed)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/adagrow/${module} ${package}/${module} SYMBOLIC)
endforeach()
# The package also has the program, and the module that a cluster's tasks load from beside either.
foreach(file IN ITEMS adagrow libadagrow_gloo.so)
  file(CREATE_LINK ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${file} ${package}/${file} SYMBOLIC)
endforeach()

if(SKBUILD)
  install(TARGETS _core adagrow_cli DESTINATION adagrow)
  if(TARGET adagrow_gloo)
    install(TARGETS adagrow_gloo DESTINATION adagrow)
  endif()
endif()
