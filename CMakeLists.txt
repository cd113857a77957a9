cmake_minimum_required(VERSION 3.22)
project(muster VERSION 0.2.0 LANGUAGES C)

option(MUSTER_SANITIZE "Build with AddressSanitizer and UBSan, and without jemalloc" OFF)
option(MUSTER_FUZZ "Build the libFuzzer targets; needs clang and MUSTER_SANITIZE" OFF)
option(MUSTER_WERROR "Treat warnings as errors" OFF)
option(MUSTER_TESTS "Build the unit tests" ON)

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 17)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
# Assertions guard the ledger, and a restart is safer than running on with a wrong one.
set(CMAKE_C_FLAGS_RELWITHDEBINFO "-O2 -g")
set(CMAKE_C_FLAGS_RELEASE "-O2")

add_compile_definitions(_GNU_SOURCE MUSTER_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla)
add_compile_options(-fno-plt)
include_directories(${PROJECT_SOURCE_DIR})
if(MUSTER_WERROR)
    add_compile_options(-Werror)
endif()
if(MUSTER_SANITIZE)
    add_compile_options(-O1 -fsanitize=address,undefined -fno-sanitize-recover=all
                        -fno-omit-frame-pointer)
    add_link_options(-fsanitize=address,undefined)
endif()
if(MUSTER_FUZZ)
    add_compile_options(-fsanitize=fuzzer-no-link)
endif()

find_package(PkgConfig REQUIRED)

# Makes the library muster_NAME from every C file of the calling folder.
function(muster_library name)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
    add_library(muster_${name} STATIC ${sources})
    target_link_libraries(muster_${name} PUBLIC ${ARGN})
endfunction()

# A folder includes only those before it.
foreach(folder base cel cluster gpu queue sched net config kube extender usage workload kinds launch
        capacity webhook fleet api sim cmd)
    add_subdirectory(${folder})
endforeach()

include(deploy/packaging.cmake)

# Benchmarks are built by name.
add_subdirectory(perf/api EXCLUDE_FROM_ALL)
add_subdirectory(perf/core EXCLUDE_FROM_ALL)
add_subdirectory(perf/filter EXCLUDE_FROM_ALL)
add_subdirectory(perf/packing EXCLUDE_FROM_ALL)
add_subdirectory(perf/reload EXCLUDE_FROM_ALL)

if(MUSTER_TESTS)
    enable_testing()
    add_subdirectory(tests/unit)
endif()
if(MUSTER_FUZZ)
    add_subdirectory(tests/fuzz)
endif()
