#include "host/state.h"

#include <lauxlib.h>
#include <lualib.h>

#include "base/memory.h"
#include "base/output.h"
#include "host/bytecode.h"
#include "host/heap.h"
#include "host/yaml.h"

extern const char xp_basic_declarations[], xp_reading_declarations[], xp_other_declarations[];
int luaopen_lpeg(lua_State *state);

// Relative entries would load code from the current directory.
static void set_search_path(lua_State *state, const char *field, const char *first) {
    XP_CLEANUP(xp_output_deinit) xp_output path;
    xp_output_init(&path, -1);
    xp_put_string(&path, first);
    lua_getglobal(state, "package");
    lua_getfield(state, -1, field);
    XP_AUTOFREE char *entries = xp_strdup(lua_tostring(state, -1));
    for (char *rest = entries, *entry; (entry = strsep(&rest, ";"));)
        if (entry[0] == '/')
            xp_put_format(&path, "%s%s", path.size ? ";" : "", entry);
    lua_pushlstring(state, path.bytes, path.size);
    lua_setfield(state, -3, field);
    lua_pop(state, 2);
}

static void set_string(lua_State *state, const char *name, const char *value) {
    lua_pushstring(state, value);
    lua_setfield(state, -2, name);
}

// After package.preload, and before the searchers of source files.
static void add_bytecode_searcher(lua_State *state, const char *home) {
    lua_getglobal(state, "package");
    lua_getfield(state, -1, "loaders");
    for (int i = (int)lua_objlen(state, -1); i >= 2; i--) {
        lua_rawgeti(state, -1, i);
        lua_rawseti(state, -2, i + 1);
    }
    xp_lua_push_bytecode_searcher(state, home);
    lua_rawseti(state, -2, 2);
    lua_pop(state, 2);
}

lua_State *xp_lua_new(const char *home) {
    lua_State *state = luaL_newstate();
    if (!state)
        return NULL;
    xp_lua_prepare_heap(state);
    luaL_openlibs(state);
    XP_AUTOFREE char *library = xp_format("%s/lua/?.lua;%s/lua/?/init.lua", home, home);
    set_search_path(state, "path", library);
    set_search_path(state, "cpath", "");
    add_bytecode_searcher(state, home);
#ifdef XP_LINKS_LPEG
    lua_getfield(state, LUA_REGISTRYINDEX, "_PRELOAD");
    lua_pushcfunction(state, luaopen_lpeg);
    lua_setfield(state, -2, "lpeg");
    lua_pop(state, 1);
#endif

    lua_getfield(state, LUA_REGISTRYINDEX, "_LOADED");
    lua_newtable(state);
    set_string(state, "home", home);
    set_string(state, "version", XP_VERSION);
    set_string(state, "basic_declarations", xp_basic_declarations);
    set_string(state, "reading_declarations", xp_reading_declarations);
    set_string(state, "other_declarations", xp_other_declarations);
    static const luaL_Reg functions[] = {{"yaml_events", xp_lua_yaml_events},
                                         {"heap_inherited", xp_lua_heap_inherited},
                                         {"expect_large_start", xp_lua_expect_large_start},
                                         {"precompile", xp_lua_precompile},
                                         {NULL, NULL}};
    luaL_setfuncs(state, functions, 0);
    lua_setfield(state, -2, "xperf.host");
    lua_pop(state, 1);
    return state;
}
