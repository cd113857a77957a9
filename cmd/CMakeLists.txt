# Everything but main() is a library, so that unit tests can link it.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/main\\.c$")
add_library(muster_cmd STATIC ${sources})
target_link_libraries(muster_cmd PUBLIC muster_sim muster_api muster_webhook muster_extender)

pkg_check_modules(HWLOC REQUIRED IMPORTED_TARGET hwloc>=2.5)
target_link_libraries(muster_cmd PRIVATE PkgConfig::HWLOC)

# `muster doctor` checks the rights that this file gives.
set(rbac ${PROJECT_SOURCE_DIR}/deploy/rbac.yaml)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${rbac})
file(READ ${rbac} hex HEX)
string(REGEX REPLACE "(..)" "0x\\1," bytes "${hex}")
file(CONFIGURE OUTPUT rbac_bytes.inc CONTENT "${bytes}\n")
set_source_files_properties(doctor/rights.c PROPERTIES
                            INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})

add_executable(muster main.c)
target_link_libraries(muster PRIVATE muster_cmd)

option(MUSTER_JEMALLOC "Use jemalloc in place of the C library's allocator" ON)
if(MUSTER_JEMALLOC AND NOT MUSTER_SANITIZE)
    pkg_check_modules(JEMALLOC REQUIRED IMPORTED_TARGET GLOBAL jemalloc)
    target_link_libraries(muster PRIVATE PkgConfig::JEMALLOC)
endif()

# `muster sandbox` looks for its files beside the program, in the build tree and once installed.
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/deploy ${PROJECT_BINARY_DIR}/deploy SYMBOLIC)
install(TARGETS muster DESTINATION bin)

# The names under which kubectl finds a plugin, and the plugin's completions.
foreach(name kubectl-muster kubectl_complete-muster kubectl-amc)
    file(CREATE_LINK muster ${PROJECT_BINARY_DIR}/${name} SYMBOLIC)
    install(FILES ${PROJECT_BINARY_DIR}/${name} DESTINATION bin)
endforeach()

install(DIRECTORY ${PROJECT_SOURCE_DIR}/deploy/ DESTINATION share/muster
        USE_SOURCE_PERMISSIONS PATTERN __pycache__ EXCLUDE PATTERN packaging.cmake EXCLUDE)
