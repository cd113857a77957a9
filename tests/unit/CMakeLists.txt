pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

add_library(muster_restart ALIAS muster_launch)

# FOLDER/test_NAME.c becomes the test FOLDER_NAME. It links the library muster_FOLDER, and the
# other C files in its folder as helpers.
file(GLOB tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */test_*.c)
foreach(test ${tests})
    get_filename_component(folder ${test} DIRECTORY)
    string(REGEX REPLACE "/test_(.*)\\.c$" "_\\1" name ${test})

    if(NOT TARGET ${folder}_support)
        file(GLOB helpers CONFIGURE_DEPENDS ${folder}/*.c)
        list(FILTER helpers EXCLUDE REGEX "/test_[^/]*$")
        add_library(${folder}_support STATIC check.c ${helpers})
        target_link_libraries(${folder}_support PUBLIC muster_${folder} PkgConfig::CMOCKA)
    endif()

    add_executable(${name} ${test})
    target_link_libraries(${name} PRIVATE ${folder}_support)
    add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endforeach()

# The scheduler's tests write their queues as YAML.
target_link_libraries(sched_support PUBLIC muster_config)

# These write JSON as the client's tests do.
target_sources(fleet_support PRIVATE kube/quoted.c)
target_sources(launch_support PRIVATE kube/quoted.c)
target_sources(workload_support PRIVATE kube/quoted.c)
target_sources(webhook_support PRIVATE kube/quoted.c)

# The table of kinds is compared with the chart's files and the webhook's rules.
target_link_libraries(kinds_support PUBLIC muster_config muster_webhook)

# The launcher runs in virtual time, against a simulated cluster: see restart/wire.h.
target_sources(restart_support PRIVATE kube/quoted.c launch/sample.c)
target_link_libraries(restart_support PUBLIC muster_usage muster_capacity)
foreach(name clock_gettime uv_run uv_timer_start uv_random http_client_start http_call_cancel
        http_call_pause)
    target_link_options(restart_support INTERFACE LINKER:--wrap=${name})
endforeach()
