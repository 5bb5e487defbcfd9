# Fake libcuda, CUPTI and NVML libraries, and the programs with which tests load the real tracer and
# the real GPU discovery against them. None is installed. tests/fake_cuda/locations.h repeats the
# paths.

# fake_cuda_target(NAME): like the tracer that they load, the fakes run without sanitizers. They
# have no RPATH, so that LD_LIBRARY_PATH alone chooses the driver.
function(fake_cuda_target name)
  target_link_libraries(${name} PRIVATE warpwatch_base cuda_headers Threads::Threads)
  target_compile_options(${name} PRIVATE -O0 -fno-sanitize=all)
  target_link_options(${name} PRIVATE -fno-sanitize=all)
  set_target_properties(${name} PROPERTIES SKIP_BUILD_RPATH ON)
endfunction()

# fake_cuda_library(NAME FILE_NAME SOVERSION VERSION): each library gets a folder of its own.
function(fake_cuda_library name file_name soversion version)
  add_library(fake_${name} SHARED ${PROJECT_SOURCE_DIR}/tests/fake_cuda/${name}.cc)
  fake_cuda_target(fake_${name})
  set_target_properties(
    fake_${name} PROPERTIES OUTPUT_NAME ${file_name} SOVERSION ${soversion} VERSION ${version}
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests/fake_cuda/${file_name})
endfunction()

fake_cuda_library(driver cuda 1 580.178.04)
target_sources(fake_driver PRIVATE tests/fake_cuda/memory.cc tests/fake_cuda/modules.cc)
fake_cuda_library(nvml nvidia-ml 1 580.178.04)
fake_cuda_library(cupti cupti 13 13)
target_link_libraries(fake_cupti PRIVATE fake_driver)

add_executable(fake-cuda-program ${PROJECT_SOURCE_DIR}/tests/fake_cuda/program_main.cc)
fake_cuda_target(fake-cuda-program)
target_link_libraries(fake-cuda-program PRIVATE fake_driver ${CMAKE_DL_LIBS})

add_executable(gpu-query ${PROJECT_SOURCE_DIR}/tests/fake_cuda/gpu_query_main.cc)
target_link_libraries(gpu-query PRIVATE warpwatch_worker)

set_target_properties(fake-cuda-program gpu-query PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests)

# The tests must depend on this target, and must not link to the fakes.
add_custom_target(fake_cuda)
add_dependencies(fake_cuda fake_cupti fake_nvml fake-cuda-program gpu-query)
