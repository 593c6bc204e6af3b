#pragma once

#include <lua.h>

// Gives a new state its allocator, and lets it start up without collecting garbage.
void xp_lua_prepare_heap(lua_State *state);
// heap_inherited(on): whether a forked child gets the huge pages, where each write then faults.
int xp_lua_heap_inherited(lua_State *state);
// expect_large_start(): puts the first collection off further, as reading metrics needs.
int xp_lua_expect_large_start(lua_State *state);
