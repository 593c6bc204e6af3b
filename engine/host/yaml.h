#pragma once
#include <lua.h>

// Lua: yaml_events(text) returns a flat array with three slots per event: kind, line, value. On a
// syntax error it returns nil, the line and the problem.
int xp_lua_yaml_events(lua_State *state);
