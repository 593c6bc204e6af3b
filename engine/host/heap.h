#pragma once

#include <lua.h>

// Makes the state start up in one block of memory, and without collecting garbage.
void xp_lua_prepare_heap(lua_State *state);
// heap_inherited(on): whether a forked child gets that block, which makes each later write a fault.
int xp_lua_heap_inherited(lua_State *state);
