# precompiled_headers(NAME HEADER...): a target whose precompiled header others share, under EVALBISECT_PCH.
function(precompiled_headers name)
  if(EVALBISECT_PCH)
    file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/${name}.cpp CONTENT "")
    add_library(${name} OBJECT ${PROJECT_BINARY_DIR}/${name}.cpp)
    target_link_libraries(${name} PRIVATE fmt::fmt)
    target_precompile_headers(${name} PRIVATE <algorithm> <chrono> <filesystem> <functional> <map> <optional>
                              <set> <fmt/format.h> <nlohmann/json.hpp> ${ARGN})
  endif()
endfunction()

function(use_precompiled_headers target name)
  if(EVALBISECT_PCH)
    target_link_libraries(${target} PRIVATE fmt::fmt)
    target_precompile_headers(${target} REUSE_FROM ${name})
  endif()
endfunction()

precompiled_headers(source_headers)

# add_layer(NAME [PUBLIC LIBRARY...] [PRIVATE LIBRARY...]): the library eb_NAME, from the sources of this folder.
function(add_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(eb_${name} STATIC ${sources})
  target_include_directories(eb_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  foreach(used IN LISTS USES_${name})
    string(REGEX REPLACE "/.*" "" used ${used})
    target_link_libraries(eb_${name} PUBLIC eb_${used})
  endforeach()
  if(ARGN)
    target_link_libraries(eb_${name} ${ARGN})
  endif()
  use_precompiled_headers(eb_${name} source_headers)
endfunction()

# embed_files(TARGET FUNCTION FILE...): compiles text files into TARGET, as
# `const std::map<std::string, std::string_view>& evalbisect::FUNCTION()`, keyed by file name.
function(embed_files target function)
  set(entries "")
  foreach(file IN LISTS ARGN)
    file(READ ${file} text)
    get_filename_component(name ${file} NAME)
    string(APPEND entries "{\"${name}\", R\"embedded(${text})embedded\"},\n")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  endforeach()
  set(type "std::map<std::string, std::string_view>")
  set(output ${CMAKE_CURRENT_BINARY_DIR}/${function}.cpp)
  file(WRITE ${output}.new "#include <map>\n#include <string>\nnamespace evalbisect {\nconst ${type}& ${function}() {\n"
       "static const ${type} files{\n${entries}};\nreturn files;\n}\n}\n")
  file(COPY_FILE ${output}.new ${output} ONLY_IF_DIFFERENT)
  set_source_files_properties(${output} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  target_sources(${target} PRIVATE ${output})
endfunction()
