cmake_minimum_required(VERSION 3.16)
project(splice_vendor_xnnpack LANGUAGES CXX)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()

execute_process(COMMAND splice config --cmake-dir
  OUTPUT_VARIABLE splice_hint OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(Splice 1 REQUIRED HINTS "${splice_hint}" NO_CMAKE_FIND_ROOT_PATH)

# Debian's packages libxnnpack-dev and libpthreadpool-dev.
find_library(XNNPACK_LIBRARY XNNPACK REQUIRED)

splice_add_vendor(xnnpack xnnpack.cc)
target_link_libraries(splice_vendor_xnnpack PRIVATE "${XNNPACK_LIBRARY}")
target_compile_features(splice_vendor_xnnpack PRIVATE cxx_std_20)
target_compile_options(splice_vendor_xnnpack PRIVATE -Wall -Wextra -Wno-missing-field-initializers)
