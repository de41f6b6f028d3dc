# `cmake --install`, and the Debian package that scripts/package makes of it.
include(GNUInstallDirs)
install(TARGETS evalbisect)
install(FILES models.yaml DESTINATION ${CMAKE_INSTALL_DATADIR}/evalbisect)
install(DIRECTORY recipes examples DESTINATION ${CMAKE_INSTALL_DATADIR}/evalbisect USE_SOURCE_PERMISSIONS)
install(FILES README.md CHANGELOG.md LICENSE TYPE DOC)
install(DIRECTORY docs TYPE DOC)
set(shell_script src/cli/shells/evalbisect)
install(FILES ${shell_script}.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME evalbisect)
install(FILES ${shell_script}.fish DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
foreach(folder vendor-completions site-functions) # Under /usr, Debian's zsh reads only the first.
  install(FILES ${shell_script}.zsh DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/${folder} RENAME _evalbisect)
endforeach()

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The evalbisect maintainers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "score an LLM inference engine on GSM8K, and find what broke it")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "Launches vLLM, SGLang, llama.cpp or another engine from a recipe, tells a drop\nin accuracy from noise, and bisects it.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "ca-certificates, git")
include(CPack)
