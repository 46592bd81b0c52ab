cmake_minimum_required(VERSION 3.16)
project(splice_vendor_template VERSION 0.1.0 LANGUAGES C)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()

# `splice config` says where the SDK is. If that command is not on the path, pass -DSplice_DIR.
execute_process(COMMAND splice config --cmake-dir
  OUTPUT_VARIABLE splice_hint OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(Splice 1 REQUIRED HINTS "${splice_hint}" NO_CMAKE_FIND_ROOT_PATH)

splice_add_vendor(template template.c)
target_compile_options(splice_vendor_template PRIVATE -Wall -Wextra)

include(GNUInstallDirs)
install(TARGETS splice_vendor_template DESTINATION "${CMAKE_INSTALL_LIBDIR}/splice")
