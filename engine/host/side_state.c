#include "xperf/side_state.h"

#include <stdio.h>

#include "base/memory.h"
#include "host/state.h"

struct xp_side_state {
    char *home, *module;
    lua_State *state; // with the module's function on its stack
};

xp_side_state *xp_side_state_new(const char *home, const char *module) {
    xp_side_state *side = xp_alloc(1, sizeof *side);
    side->home = xp_strdup(home);
    side->module = xp_strdup(module);
    return side;
}

void xp_side_state_free(xp_side_state *side) {
    if (side->state)
        lua_close(side->state);
    free(side->home);
    free(side->module);
    free(side);
}

static void call(lua_State *state, int results) {
    if (lua_pcall(state, 1, results, 0) == 0)
        return;
    fprintf(stderr, "xperf: %s\n", lua_tostring(state, -1));
    lua_settop(state, 1);
}

void xp_side_state_call(void *context, void *request) {
    xp_side_state *side = context;
    if (!side->state) {
        if (!(side->state = xp_lua_new(side->home)))
            xp_out_of_memory();
        lua_getglobal(side->state, "require");
        lua_pushstring(side->state, side->module);
        call(side->state, 1);
    }
    if (!lua_isfunction(side->state, 1))
        return;
    lua_pushvalue(side->state, 1);
    lua_pushlightuserdata(side->state, request);
    call(side->state, 0);
}
