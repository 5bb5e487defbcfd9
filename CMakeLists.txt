cmake_minimum_required(VERSION 3.25)
project(warpwatch VERSION 0.2.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# Most code spends its time in gRPC, PostgreSQL or child processes, and -O1 compiles it a third faster
# than -O2. The code that does compute is named below.
set(CMAKE_CXX_FLAGS_RELEASE "-O1 -DNDEBUG")
set(optimise_fully $<$<CONFIG:Release>:-O2>)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
option(WARPWATCH_WERROR "Treat warnings as errors" OFF)

find_package(Threads REQUIRED)
find_package(Protobuf REQUIRED)
find_package(gRPC CONFIG REQUIRED)
find_package(absl CONFIG REQUIRED)
find_package(Boost 1.81 CONFIG REQUIRED COMPONENTS url)
find_package(CLI11 CONFIG REQUIRED)
find_package(fmt CONFIG REQUIRED)
find_package(spdlog CONFIG REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(PkgConfig REQUIRED)
foreach(module jsoncpp libarchive libcurl liblz4 libpqxx libzstd re2)
  pkg_check_modules(pc_${module} REQUIRED IMPORTED_TARGET ${module})
endforeach()
# Debian's RE2 asks for an older language standard.
set_property(TARGET PkgConfig::pc_re2 PROPERTY INTERFACE_COMPILE_OPTIONS "")

# Headers only: CUDA's libraries are loaded at run time, where there are any.
find_path(WARPWATCH_CUDA_INCLUDE cupti.h REQUIRED
          HINTS ${CMAKE_BINARY_DIR}/deps/cuda/include /usr/local/cuda/include)
add_library(cuda_headers INTERFACE)
target_include_directories(cuda_headers SYSTEM INTERFACE ${WARPWATCH_CUDA_INCLUDE})

include(cmake/ccache.cmake)
include(cmake/unity.cmake)
include(cmake/proto.cmake)
include(cmake/targets.cmake)

warpwatch_library(
  warpwatch_lib lib/*
  LINKS warpwatch_grpc cuda_headers absl::strings absl::time Boost::url CLI11::CLI11
        OpenSSL::Crypto PkgConfig::pc_jsoncpp PkgConfig::pc_libarchive
        PkgConfig::pc_liblz4 PkgConfig::pc_libzstd
        PkgConfig::pc_re2)
# GCC 12 crashes if it is given a header that was precompiled at another level.
foreach(folder codegen compare stats text)
  set_source_files_properties(${CMAKE_BINARY_DIR}/unity/lib/${folder}/warpwatch_lib.cc
                              PROPERTIES COMPILE_OPTIONS ${optimise_fully} SKIP_PRECOMPILE_HEADERS ON)
endforeach()
target_compile_definitions(warpwatch_lib PRIVATE WARPWATCH_VERSION="${PROJECT_VERSION}")
warpwatch_program(warpwatch-reaper libexec/warpwatch lib/process/reaper_main.cc)
warpwatch_program(warpwatch-unroot libexec/warpwatch lib/process/unroot_main.cc)

file(GLOB migrations CONFIGURE_DEPENDS server/store/migrations/*.sql)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${migrations})
foreach(migration ${migrations})
  file(READ ${migration} sql)
  string(APPEND migration_texts "R\"sql(${sql})sql\",\n")
endforeach()
file(CONFIGURE OUTPUT generated/migrations.inc CONTENT "@migration_texts@" @ONLY)
warpwatch_library(warpwatch_server server/*
                  LINKS warpwatch_lib OpenSSL::SSL PkgConfig::pc_libcurl PkgConfig::pc_libpqxx pq spdlog::spdlog)
warpwatch_program(warpwatch-server bin server/main.cc
                  LINKS warpwatch_server absl::synchronization gRPC::grpc++_reflection)

# The worker and the tracer share this code.
add_library(warpwatch_tracer_plan STATIC worker/tracer/tracer_plan.cc)
target_link_libraries(warpwatch_tracer_plan PRIVATE warpwatch_base)
target_compile_options(warpwatch_tracer_plan PRIVATE -fPIC -fno-sanitize=all)

# The tracer is loaded into users' programs, so it has its own C++ library and hides its symbols.
file(GLOB tracer_sources CONFIGURE_DEPENDS worker/replayer/*.cc worker/tracer/*.cc)
list(FILTER tracer_sources EXCLUDE REGEX "(_test|/tracer_plan)\\.cc$")
add_library(warpwatch-tracer MODULE)
warpwatch_sources(warpwatch-tracer ${tracer_sources})
target_link_libraries(warpwatch-tracer PRIVATE warpwatch_base warpwatch_tracer_plan cuda_headers)
target_compile_options(warpwatch-tracer PRIVATE ${optimise_fully} -fno-sanitize=all)
target_link_options(warpwatch-tracer PRIVATE -static-libstdc++ -static-libgcc -fno-sanitize=all
                    LINKER:--version-script=${PROJECT_SOURCE_DIR}/worker/tracer/exports.map)
# The auditor is loaded into them too, and needs no C++ library.
add_library(warpwatch-auditor MODULE worker/auditor/auditor.cc)
target_link_libraries(warpwatch-auditor PRIVATE warpwatch_base)
target_compile_options(warpwatch-auditor PRIVATE -fno-exceptions -fno-sanitize=all)
target_link_options(warpwatch-auditor PRIVATE -static-libstdc++ -static-libgcc -fno-sanitize=all)
set_target_properties(warpwatch-tracer warpwatch-auditor PROPERTIES CXX_VISIBILITY_PRESET hidden
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/libexec/warpwatch)
install(TARGETS warpwatch-tracer warpwatch-auditor DESTINATION libexec/warpwatch)
add_dependencies(programs warpwatch-tracer warpwatch-auditor)
warpwatch_library(warpwatch_worker worker/build worker/daemon worker/inventory worker/jit worker/run
                  worker/task LINKS warpwatch_lib warpwatch_tracer_plan spdlog::spdlog)
warpwatch_program(warpwatch-nvcc libexec/warpwatch worker/build/shim_main.cc LINKS warpwatch_worker)
warpwatch_program(warpwatch-driver-probe libexec/warpwatch worker/inventory/driver_probe_main.cc
                  LINKS cuda_headers)
warpwatch_program(warpwatch-guard libexec/warpwatch worker/task/guard_main.cc LINKS Threads::Threads)
warpwatch_program(warpwatch-replay libexec/warpwatch share/bundle/replay.cc LINKS cuda_headers)
warpwatch_program(warpwatch-worker bin worker/main.cc LINKS warpwatch_worker)

warpwatch_library(warpwatch_client client/* LINKS warpwatch_lib PkgConfig::pc_libcurl)
warpwatch_program(warpwatch bin client/main.cc LINKS warpwatch_client)

include(cmake/files.cmake)
include(cmake/package.cmake)
include(cmake/fuzz.cmake)
include(CTest)
if(BUILD_TESTING)
  include(cmake/tests.cmake)
  include(cmake/bench.cmake)
endif()
