# What `cmake --install` adds to the program and deploy/, and the .deb that cpack makes of it all.
set(completions ${PROJECT_BINARY_DIR}/completions)
file(MAKE_DIRECTORY ${completions})
foreach(shell bash zsh fish)
    install(CODE "execute_process(COMMAND \"$<TARGET_FILE:muster>\" completion ${shell}
                                  OUTPUT_FILE \"${completions}/${shell}\"
                                  COMMAND_ERROR_IS_FATAL ANY)")
endforeach()
install(FILES ${completions}/bash DESTINATION share/bash-completion/completions RENAME muster)
install(FILES ${completions}/zsh DESTINATION share/zsh/vendor-completions RENAME _muster)
install(FILES ${completions}/fish DESTINATION share/fish/vendor_completions.d RENAME muster.fish)
install(FILES README.md CHANGELOG.md LICENSE DESTINATION share/doc/muster)
install(DIRECTORY docs DESTINATION share/doc/muster)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The muster project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "gang scheduler for machine-learning jobs on Kubernetes")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "The scheduler, its command line and kubectl plugin, its Helm chart and a local sandbox.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# For `muster sandbox`.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "ca-certificates, openssl, python3 (>= 3.11)")
include(CPack)
