cmake_minimum_required(VERSION 3.20)
project(xperf VERSION 0.1.0 DESCRIPTION "A Lua-scriptable profiling engine for Linux" LANGUAGES C)

option(XPERF_WERROR "Treat compiler warnings as errors" OFF)
option(XPERF_STATIC "Link most libraries statically, which shortens start-up" ON)
set(XPERF_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(LIBS REQUIRED
  luajit libbpf libelf libdw libtraceevent libtracefs yaml-0.1 libzstd zlib liblzma libxxhash libdeflate)

# Each shared library adds to every command's start-up. libtraceevent has to be the one that libtracefs loads.
set(libraries bpf dw elf yaml zstd z lzma xxhash deflate luajit-5.1)
if(XPERF_STATIC)
  list(PREPEND libraries lua5.1-lpeg)
  list(APPEND libraries bz2)
  list(TRANSFORM libraries REPLACE ".+" ":lib\\0.a")
endif()
list(TRANSFORM libraries PREPEND -l)

# The public headers are also the FFI declarations.
file(GLOB public_headers CONFIGURE_DEPENDS engine/include/xperf/*.h)
add_custom_command(OUTPUT declarations.c
  COMMAND ${CMAKE_COMMAND} -DINCLUDE=${PROJECT_SOURCE_DIR}/engine/include -DOUTPUT=declarations.c
          -P ${PROJECT_SOURCE_DIR}/cmake/declarations.cmake
  DEPENDS ${public_headers} cmake/declarations.cmake)

include(cmake/bpf.cmake)

# An object library, because an archive would drop the functions that only Lua calls.
file(GLOB_RECURSE engine_sources CONFIGURE_DEPENDS engine/*.c)
list(FILTER engine_sources EXCLUDE REGEX "/host/main\\.c$|\\.bpf\\.c$")
add_library(engine OBJECT ${engine_sources} ${bpf_images} declarations.c)
target_include_directories(engine PUBLIC engine engine/include)
target_include_directories(engine SYSTEM PUBLIC ${LIBS_INCLUDE_DIRS})
target_compile_definitions(engine PUBLIC _GNU_SOURCE XP_VERSION="${PROJECT_VERSION}"
  $<$<BOOL:${XPERF_STATIC}>:XP_LINKS_LPEG>)
target_compile_options(engine PUBLIC -Wall -Wextra -Wshadow -Wformat=2 -Wno-format-nonliteral
  -Wstrict-prototypes -fno-strict-aliasing $<$<BOOL:${XPERF_WERROR}>:-Werror>)
target_link_libraries(engine PUBLIC ${libraries} traceevent iberty Threads::Threads m ${CMAKE_DL_LIBS})
target_link_directories(engine PUBLIC ${LIBS_LIBRARY_DIRS})
# libdebuginfod brings its own libelf and compressors, which must not bind to ours.
target_link_options(engine PUBLIC
  LINKER:--exclude-libs=libbpf.a:libdw.a:libelf.a:libzstd.a:libz.a:liblzma.a:libbz2.a:liblua5.1-lpeg.a)
# Otherwise each forked workload looks up the functions that it calls before its exec.
target_link_options(engine PUBLIC LINKER:-z,now)
if(XPERF_SANITIZE)
  target_compile_options(engine PUBLIC -fsanitize=${XPERF_SANITIZE} -fno-sanitize-recover=all
    -fno-omit-frame-pointer -O1)
  target_link_options(engine PUBLIC -fsanitize=${XPERF_SANITIZE})
elseif(XPERF_STATIC)
  target_link_options(engine PUBLIC -static-libgcc)
endif()

add_executable(xperf engine/host/main.c)
target_link_libraries(xperf PRIVATE engine)
set_target_properties(xperf PROPERTIES ENABLE_EXPORTS ON RUNTIME_OUTPUT_DIRECTORY bin)

# The build folder is laid out like an installation, so one rule finds the shipped files in both.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/xperf)
file(RELATIVE_PATH source_from_share ${PROJECT_BINARY_DIR}/share/xperf ${PROJECT_SOURCE_DIR})
set(shipped_folders lua metrics)
foreach(folder ${shipped_folders})
  file(CREATE_LINK ${source_from_share}/${folder} ${PROJECT_BINARY_DIR}/share/xperf/${folder} SYMBOLIC)
endforeach()
file(CREATE_LINK bin/xperf ${PROJECT_BINARY_DIR}/xperf SYMBOLIC)

# Bytecode shortens start-up. A module whose source has changed since is loaded from that source.
set(bytecode ${PROJECT_BINARY_DIR}/share/xperf/bytecode)
file(MAKE_DIRECTORY ${bytecode})
if(CMAKE_CROSSCOMPILING_EMULATOR OR NOT CMAKE_CROSSCOMPILING)
  file(GLOB_RECURSE lua_sources CONFIGURE_DEPENDS lua/xperf/*.lua lua/modules/*.lua)
  string(REPLACE ${PROJECT_SOURCE_DIR}/lua/ "" lua_files "${lua_sources}")
  add_custom_command(OUTPUT ${bytecode}/library COMMENT "Precompiling Lua"
    DEPENDS xperf cmake/precompile.lua ${lua_sources} VERBATIM
    COMMAND xperf lua ${PROJECT_SOURCE_DIR}/cmake/precompile.lua ${bytecode}/library
            ${PROJECT_SOURCE_DIR}/lua ${lua_files})
  add_custom_target(precompiled ALL DEPENDS ${bytecode}/library)
endif()

include(cmake/preload.cmake)
include(cmake/install.cmake)
if(XPERF_SANITIZE MATCHES fuzzer)
  add_subdirectory(tests/fuzz)
endif()
