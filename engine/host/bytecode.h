#pragma once
#include <lua.h>

// A searcher for package.loaders, with the folder of the shipped files as its upvalue. It loads a
// module from the bytecode that the build made of it, as long as the source is still the same.
int xp_lua_find_bytecode(lua_State *state);
// host.precompile(source): the contents of such a bytecode file.
int xp_lua_precompile(lua_State *state);
