#pragma once
#include <lua.h>

// A Lua state that can `require("xperf")` from the shipped files in `home`.
lua_State *xp_lua_new(const char *home);
