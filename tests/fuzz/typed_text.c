// Hands each input to a parser in Lua: the one of typed_text.lua that XPERF_FUZZ_TARGET names.
#include <lauxlib.h>
#include <stdio.h>

#include "base/memory.h"
#include "fuzz.h"
#include "host/state.h"

// libFuzzer cannot see into Lua, so each line that runs is counted here.
__attribute__((section("__libfuzzer_extra_counters"))) static uint8_t line_counts[1 << 16];
static lua_State *state;

static void count_line(lua_State *thread, lua_Debug *place) {
    lua_getinfo(thread, "S", place);
    size_t function = (size_t)place->linedefined * 131 + (size_t)place->lastlinedefined * 8191;
    line_counts[(function + place->currentline) % sizeof line_counts]++;
}

static void check(int status) {
    if (status) {
        fprintf(stderr, "%s\n", lua_tostring(state, -1));
        abort();
    }
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    (void)argc, (void)argv;
    const char *root = getenv("XPERF_TEST_ROOT");
    XP_AUTOFREE char *path = xp_format("%s/tests/fuzz/typed_text.lua", root);
    state = xp_lua_new(root);
    check(luaL_dofile(state, path));
    lua_sethook(state, count_line, LUA_MASKLINE, 0);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    lua_pushvalue(state, -1);
    lua_pushlstring(state, (const char *)bytes, size);
    check(lua_pcall(state, 1, 0, 0));
    return 0;
}
