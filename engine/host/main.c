#include <lauxlib.h>
#include <libgen.h>
#include <signal.h>
#include <stdio.h>

#include "base/mapped.h"
#include "base/memory.h"
#include "host/state.h"
#include "xperf/signals.h"

static int run_command_line(lua_State *state, int argc, char **argv) {
    lua_getglobal(state, "require");
    lua_pushstring(state, "xperf.main");
    if (lua_pcall(state, 1, 1, 0) == 0) {
        lua_createtable(state, argc, 0);
        for (int i = 1; i < argc; i++) {
            lua_pushstring(state, argv[i]);
            lua_rawseti(state, -2, i);
        }
        if (lua_pcall(state, 1, 1, 0) == 0)
            return (int)lua_tointeger(state, -1);
    }
    fprintf(stderr, "xperf: %s\n", lua_tostring(state, -1));
    return 1;
}

int main(int argc, char **argv) {
    XP_AUTOFREE char *program = realpath("/proc/self/exe", NULL);
    if (!program) {
        perror("xperf: cannot find its own files through /proc/self/exe (is /proc mounted?)");
        return 1;
    }
    XP_AUTOFREE char *home = xp_format("%s/share/xperf", dirname(dirname(program)));
    xp_fit_address_space();
    xp_handle_truncated_files();
    // Caught, not ignored: writes fail with an error, and workloads still get the default.
    xp_signal_catch(SIGPIPE);
    xp_signal_catch(SIGXFSZ);

    lua_State *state = xp_lua_new(home);
    if (!state) {
        fputs("xperf: out of memory\n", stderr);
        return 1;
    }
    int status = run_command_line(state, argc, argv);
#ifdef __SANITIZE_ADDRESS__
    // Run the finalisers only where leaks are being looked for; otherwise exit frees faster.
    lua_close(state);
#endif
    return status;
}
