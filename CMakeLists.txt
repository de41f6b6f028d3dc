cmake_minimum_required(VERSION 3.22)
project(evalbisect VERSION 0.2.0 LANGUAGES CXX)

option(EVALBISECT_TESTS "Build the unit tests and benchmarks" OFF)
option(EVALBISECT_WERROR "Treat compiler warnings as errors" OFF)
option(EVALBISECT_PCH "Precompile the heavy headers, for quick rebuilds of single files" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0) # A unity build parses the heavy headers once per folder.

find_program(CCACHE ccache)
if(CCACHE AND NOT EVALBISECT_PCH)
  # Python sets LC_CTYPE where there is no locale, so a build that a test starts would miss the cache.
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}
                                  CCACHE_SLOPPINESS=locale ${CCACHE})
endif()

add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  add_compile_options(-Wno-restrict) # GCC 12 reports it inside std::string (GCC bug 105329).
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  add_compile_options(-Wno-deprecated-declarations) # Clang reports them inside libstdc++ 12's stable_sort.
endif()
if(EVALBISECT_WERROR)
  add_compile_options(-Werror)
endif()

include(cmake/dependencies.cmake)
include(cmake/layers.cmake)
include(cmake/targets.cmake)

foreach(layer IN LISTS LAYERS)
  add_subdirectory(src/${layer})
endforeach()

include(cmake/install.cmake)

if(EVALBISECT_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
