# Compiles through ccache where it is installed, with settings that let checkouts share objects.
find_program(WARPWATCH_CCACHE ccache)
if(WARPWATCH_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # The sloppiness is what ccache requires for precompiled headers and for freshly generated ones.
  set(CMAKE_CXX_COMPILER_LAUNCHER
      env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_DEPEND=1
      CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_ctime,include_file_mtime
      ${WARPWATCH_CCACHE})
endif()
