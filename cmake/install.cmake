# `cmake --install` and the Debian package. The program looks for PREFIX/share/xperf from PREFIX/bin,
# so those two are fixed and a prefix can be moved.
set(packaging ${PROJECT_SOURCE_DIR}/lua/xperf/packaging)

install(TARGETS xperf DESTINATION bin)
install(DIRECTORY ${shipped_folders} ${bytecode} DESTINATION share/xperf PATTERN shells EXCLUDE)
install(DIRECTORY docs/ examples DESTINATION share/doc/xperf PATTERN quickstart EXCLUDE)

install(FILES ${packaging}/shells/xperf.bash DESTINATION share/bash-completion/completions RENAME xperf)
install(FILES ${packaging}/shells/xperf.fish DESTINATION share/fish/vendor_completions.d)
install(CODE "set(packaging [[${packaging}]])")
install(CODE [[
  set(zsh_folder site-functions)
  if(CMAKE_INSTALL_PREFIX MATCHES "/usr$" AND EXISTS /etc/debian_version)
    set(zsh_folder vendor-completions)
  endif()
  file(INSTALL ${packaging}/shells/_xperf DESTINATION ${CMAKE_INSTALL_PREFIX}/share/zsh/${zsh_folder})
]])

# xperf writes its own manual pages and schemas, so a cross-build has them only through an emulator.
if(CMAKE_CROSSCOMPILING_EMULATOR OR NOT CMAKE_CROSSCOMPILING)
  install(CODE "set(emulator [[${CMAKE_CROSSCOMPILING_EMULATOR}]])")
  install(CODE [[
    execute_process(COMMAND mktemp -d OUTPUT_VARIABLE generated OUTPUT_STRIP_TRAILING_WHITESPACE
      COMMAND_ERROR_IS_FATAL ANY)
    file(MAKE_DIRECTORY ${generated}/man1 ${generated}/schemas)
    execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND ${emulator} "$<TARGET_FILE:xperf>"
      lua ${packaging}/generate.lua ${generated}/man1 ${generated}/schemas)
    file(INSTALL ${generated}/man1 DESTINATION ${CMAKE_INSTALL_PREFIX}/share/man NO_SOURCE_PERMISSIONS)
    file(INSTALL ${generated}/schemas DESTINATION ${CMAKE_INSTALL_PREFIX}/share/xperf NO_SOURCE_PERMISSIONS)
    file(REMOVE_RECURSE ${generated})
  ]])
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The xperf project")
set(CPACK_PACKAGE_DESCRIPTION "xperf reads and writes perf's files and takes its everyday flags.
Metrics, sort keys, report layouts and sample hooks are Lua or YAML modules.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# What is loaded at run time, where dpkg-shlibdeps cannot see it.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libseccomp2, libtracefs1, lua-cjson, lua-lpeg")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libncursesw6, libcapstone4 | libcapstone5, libdebuginfod1")
include(CPack)
