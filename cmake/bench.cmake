# The benchmarks that are programs. docs/performance.md has their commands and figures.
foreach(name detection history imports load replay)
  add_executable(bench-${name} bench/${name}.cc)
  target_link_libraries(bench-${name} PRIVATE warpwatch_test_support absl::synchronization)
  target_precompile_headers(bench-${name} REUSE_FROM warpwatch_headers)
  set_target_properties(bench-${name} PROPERTIES OUTPUT_NAME ${name}
                        RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bench)
endforeach()
