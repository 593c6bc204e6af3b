# The libraries that scripts preload into a command. They run inside other programs, so they take no
# sanitizer, and they rely on the optimiser for their tail calls.
add_library(xperf-allocs MODULE preload/allocs.c)
target_compile_definitions(xperf-allocs PRIVATE _GNU_SOURCE)
target_compile_options(xperf-allocs PRIVATE -O2 -fvisibility=hidden -fno-builtin -Wall -Wextra -Wshadow
  $<$<BOOL:${XPERF_WERROR}>:-Werror>)
target_link_options(xperf-allocs PRIVATE LINKER:-Bsymbolic-functions LINKER:-z,now)
target_link_libraries(xperf-allocs PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(xperf-allocs PROPERTIES LIBRARY_OUTPUT_DIRECTORY lib/xperf)
install(TARGETS xperf-allocs DESTINATION lib/xperf)
