# libFuzzer targets, which scripts/fuzz builds with Clang and runs. Other builds only compile their
# sources, so that they cannot rot.
option(WARPWATCH_FUZZ "Link the fuzzers; the flags must have -fsanitize=fuzzer-no-link" OFF)
foreach(name log cubin)
  if(WARPWATCH_FUZZ)
    add_executable(${name}-fuzzer tests/fuzz/${name}_fuzzer.cc)
    target_link_options(${name}-fuzzer PRIVATE -fsanitize=fuzzer)
  else()
    add_library(${name}-fuzzer OBJECT tests/fuzz/${name}_fuzzer.cc)
  endif()
  target_link_libraries(${name}-fuzzer PRIVATE warpwatch_lib)
  target_precompile_headers(${name}-fuzzer REUSE_FROM warpwatch_headers)
endforeach()
