# ctest reads this after the list of tests. It starts the costliest tests first, so that no core is
# left idle at the end. In a fresh checkout it has no past times to go by.
foreach(test IN LISTS warpwatch-tests_TESTS)
  if(test MATCHES "^(Sweep|Web|PageTruth|Faults|Corpus)\\.")
    set_tests_properties("${test}" PROPERTIES COST 2)
  elseif(test MATCHES "^(Autotuning|Explain|Jit|Patching|HostCompilers|Builds|Projects|Runs)\\.")
    set_tests_properties("${test}" PROPERTIES COST 1)
  endif()
endforeach()
