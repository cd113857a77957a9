muster_library(api muster_fleet muster_webhook muster_usage muster_capacity m)

# The UI and the OpenAPI document are compiled in.
file(GLOB_RECURSE assets CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
     ui/*.html ui/*.js ui/*.css ui/*.svg ui/*.png ui/*.ico)
list(FILTER assets EXCLUDE REGEX "node_modules/|\\.config\\.js$")
list(APPEND assets openapi.yaml)
add_custom_command(
    OUTPUT embedded.c
    COMMAND ${CMAKE_COMMAND} "-DFILES=${assets}" -DOUTPUT=${CMAKE_CURRENT_BINARY_DIR}/embedded.c
            -P embed.cmake
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    DEPENDS embed.cmake ${assets}
    VERBATIM)
target_sources(muster_api PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded.c)
