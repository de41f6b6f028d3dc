find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
precompiled_headers(test_headers <gtest/gtest.h> <gmock/gmock.h> <rapidcheck.h>)
if(TARGET test_headers)
  target_link_libraries(test_headers PRIVATE GTest::gmock) # For the definitions that the tests get.
endif()

# One program per folder of src/, linked with that folder's library alone.
foreach(layer IN LISTS LAYERS)
  file(GLOB sources CONFIGURE_DEPENDS ${layer}/*.cpp)
  if(sources)
    add_executable(${layer}_tests ${sources})
    target_include_directories(${layer}_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
    target_link_libraries(${layer}_tests PRIVATE eb_${layer} GTest::gmock_main rapidcheck)
    target_compile_options(${layer}_tests PRIVATE -O0) # Optimising test code only slows the build.
    use_precompiled_headers(${layer}_tests test_headers)
    # Tests run in the project's root, where they find recipes/ and tests/inputs/.
    add_test(NAME ${layer} COMMAND ${layer}_tests WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    set_tests_properties(${layer} PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1")
  endif()
endforeach()

target_link_libraries(ci_tests PRIVATE eb_history) # An import is checked by what it groups into.

# Always compiled, so that it keeps up with the readers; only Clang can link it.
add_library(fuzz_targets OBJECT fuzz/parsers.cpp)
target_link_libraries(fuzz_targets PUBLIC eb_trial eb_ci)
target_compile_options(fuzz_targets PRIVATE -O0)
if(CMAKE_CXX_FLAGS MATCHES "fuzzer-no-link")
  add_executable(fuzz_parsers)
  target_link_libraries(fuzz_parsers PRIVATE fuzz_targets)
  target_link_options(fuzz_parsers PRIVATE -fsanitize=fuzzer)
endif()
