# Unity builds. Most of a file's compile time goes into the headers and templates that all files
# share, so each folder is compiled as one translation unit. Names that are local to a file must
# therefore be unique in its folder.
#
# CMake's own unity files include their sources by absolute path, which would keep ccache from
# sharing objects between checkouts.
option(WARPWATCH_UNITY "Compile each folder as one translation unit" ON)

# warpwatch_sources(TARGET SOURCE...): adds the sources, which have absolute paths, to the target.
function(warpwatch_sources target)
  if(NOT WARPWATCH_UNITY)
    target_sources(${target} PRIVATE ${ARGN})
    return()
  endif()
  foreach(source ${ARGN})
    cmake_path(RELATIVE_PATH source BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    cmake_path(GET source PARENT_PATH folder)
    list(APPEND folders ${folder})
    string(APPEND includes_of_${folder} "#include \"${source}\"\n")
  endforeach()
  list(REMOVE_DUPLICATES folders)
  foreach(folder ${folders})
    set(unit ${CMAKE_BINARY_DIR}/unity/${folder}/${target}.cc)
    file(CONFIGURE OUTPUT ${unit} CONTENT "${includes_of_${folder}}" @ONLY)
    target_sources(${target} PRIVATE ${unit})
  endforeach()
  # GCC takes an included source for a header, in which an anonymous namespace would be a mistake.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
endfunction()
