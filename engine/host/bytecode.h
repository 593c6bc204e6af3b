#pragma once
#include <lua.h>

// A searcher for package.loaders. It loads a module of the library under `home` from the bytecode
// that the build made of it, as long as the source is still the same.
void xp_lua_push_bytecode_searcher(lua_State *state, const char *home);
// host.precompile(folder, file...): the bytecode of these files, which lie under the folder.
int xp_lua_precompile(lua_State *state);
