// Parsing Lua is half of a short command's time. A bytecode file is the hash of its source, then
// LuaJIT's dump. The source's path goes into the dump on loading, so an installation can be moved.
#include "host/bytecode.h"

#include <fcntl.h>
#include <lauxlib.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/memory.h"
#include "base/output.h"

// A dump starts with a signature, a version and flags, then the length and the text of its name.
enum { HASH_SIZE = sizeof(XXH64_hash_t), NAME_AT = HASH_SIZE + 5, BODY_AT = NAME_AT + 2 };
enum { LARGEST_MODULE = 1 << 16 };
static const char placeholder_name[] = "\1=";

static int append_dumped(lua_State *state, const void *bytes, size_t size, void *output) {
    (void)state;
    xp_put(output, bytes, size);
    return 0;
}

int xp_lua_precompile(lua_State *state) {
    size_t size;
    const char *source = luaL_checklstring(state, 1, &size);
    if (luaL_loadbuffer(state, source, size, placeholder_name + 1))
        return lua_error(state);
    XXH64_hash_t hash = XXH3_64bits(source, size);
    XP_CLEANUP(xp_output_deinit) xp_output file;
    xp_output_init(&file, -1);
    xp_put(&file, &hash, sizeof hash);
    lua_dump(state, append_dumped, &file);
    lua_pushlstring(state, file.bytes, file.size);
    return 1;
}

// One read takes a whole regular file. Returns 0 for one that is missing or too large.
static size_t read_module(const char *path, char bytes[LARGEST_MODULE]) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    ssize_t size = read(fd, bytes, LARGEST_MODULE);
    close(fd);
    return size > 0 && size < LARGEST_MODULE ? size : 0;
}

static bool load_as(lua_State *state, const char *path, const char *file, size_t size) {
    XP_CLEANUP(xp_output_deinit) xp_output dump;
    xp_output_init(&dump, -1);
    xp_put(&dump, file + HASH_SIZE, NAME_AT - HASH_SIZE);
    for (size_t length = strlen(path) + 1; length; length >>= 7) // ULEB128
        xp_put_char(&dump, (char)((length & 0x7f) | (length > 0x7f ? 0x80 : 0)));
    xp_put_format(&dump, "@%s", path);
    xp_put(&dump, file + BODY_AT, size - BODY_AT);
    return luaL_loadbufferx(state, dump.bytes, dump.size, path, "b") == 0;
}

int xp_lua_find_bytecode(lua_State *state) {
    const char *home = lua_tostring(state, lua_upvalueindex(1)), *name = luaL_checkstring(state, 1);
    XP_AUTOFREE char *file_path = xp_format("%s/bytecode/%s", home, name);
    char file[LARGEST_MODULE], source[LARGEST_MODULE];
    size_t size = strchr(name, '/') ? 0 : read_module(file_path, file);
    if (size < BODY_AT || memcmp(file + NAME_AT, placeholder_name, BODY_AT - NAME_AT) != 0)
        return 0;
    const char *stem = luaL_gsub(state, name, ".", "/"), *endings[] = {".lua", "/init.lua"};
    for (size_t i = 0; i < XP_LENGTH(endings); i++) {
        XP_AUTOFREE char *path = xp_format("%s/lua/%s%s", home, stem, endings[i]);
        size_t source_size = read_module(path, source);
        if (!source_size)
            continue;
        XXH64_hash_t hash = XXH3_64bits(source, source_size);
        return !memcmp(file, &hash, sizeof hash) && load_as(state, path, file, size);
    }
    return 0;
}
