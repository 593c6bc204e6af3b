// The library's modules, precompiled. From source, `stat true` would take 9.8 ms in place of 4.5.
// One mapped file holds a list of entries, ended by an empty one, and then LuaJIT's dumps. A dump
// is named by its path in the library, so an installation can be moved.
#include "host/bytecode.h"

#include <fcntl.h>
#include <lauxlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/mapped.h"
#include "base/memory.h"
#include "base/output.h"
#include "xperf/file.h"

typedef struct entry {
    uint64_t path;   // the hash of the source's path in the library
    uint64_t stamp;  // of its size and time, which a copy may not keep
    uint64_t source; // of its text
    uint32_t offset, size;
} entry;

static uint64_t hash_of(const char *text) {
    return XXH3_64bits(text, strlen(text));
}

static uint64_t stamp_of(const char *path) {
    struct stat status;
    return stat(path, &status) == 0
               ? XXH3_64bits_withSeed(&status.st_mtim, sizeof status.st_mtim, status.st_size)
               : 0;
}

static char *read_source(const char *path, size_t *size) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    char *bytes = NULL;
    if (fd >= 0) {
        xp_error_free(xp_read_all(fd, &bytes, size));
        close(fd);
    }
    return bytes;
}

static int append_dumped(lua_State *state, const void *bytes, size_t size, void *output) {
    (void)state;
    xp_put(output, bytes, size);
    return 0;
}

// A source with a mistake gets no dump; the mistake is reported when it is loaded instead.
static entry precompile(lua_State *state, const char *folder, const char *file, xp_output *dumps) {
    XP_AUTOFREE char *path = xp_format("%s/%s", folder, file);
    entry made = {hash_of(file), stamp_of(path), .offset = dumps->size};
    size_t size = 0;
    XP_AUTOFREE char *source = read_source(path, &size);
    made.source = XXH3_64bits(source, size);
    XP_AUTOFREE char *name = xp_format("=%s", file);
    if (luaL_loadbuffer(state, source, size, name) == 0 && source)
        lua_dump(state, append_dumped, dumps);
    lua_pop(state, 1);
    made.size = dumps->size - made.offset;
    return made;
}

int xp_lua_precompile(lua_State *state) {
    int count = lua_gettop(state) - 1;
    const char *folder = luaL_checkstring(state, 1);
    XP_CLEANUP(xp_output_deinit) xp_output file;
    xp_output_init(&file, -1);
    xp_put_repeated(&file, 0, (count + 1) * (long)sizeof(entry));
    for (int i = 0; i < count; i++) {
        entry made = precompile(state, folder, lua_tostring(state, i + 2), &file);
        memcpy(file.bytes + i * sizeof made, &made, sizeof made);
    }
    lua_pushlstring(state, file.bytes, file.size);
    return 1;
}

static const entry *find_entry(const entry *list, size_t size, const char *file) {
    uint64_t wanted = hash_of(file);
    for (const entry *at = list; at && at < list + size / sizeof *at && at->path; at++)
        if (at->path == wanted && at->size > 0 && (size_t)at->offset + at->size <= size)
            return at;
    return NULL;
}

static bool is_current(const entry *found, const char *path) {
    if (stamp_of(path) == found->stamp)
        return true;
    size_t size = 0;
    XP_AUTOFREE char *source = read_source(path, &size);
    return source && XXH3_64bits(source, size) == found->source;
}

static int search(lua_State *state) {
    const char *home = lua_tostring(state, lua_upvalueindex(1));
    const char *bytes = *(const char **)lua_touserdata(state, lua_upvalueindex(2));
    size_t size = lua_tointeger(state, lua_upvalueindex(3));
    const char *stem = luaL_gsub(state, luaL_checkstring(state, 1), ".", "/");
    const char *endings[] = {".lua", "/init.lua"};
    for (size_t i = 0; i < XP_LENGTH(endings); i++) {
        const char *path = lua_pushfstring(state, "%s/lua/%s%s", home, stem, endings[i]);
        const entry *found =
            find_entry((const entry *)bytes, size, path + strlen(home) + strlen("/lua/"));
        if (found)
            return is_current(found, path) &&
                   luaL_loadbufferx(state, bytes + found->offset, found->size, path, "b") == 0;
    }
    return 0;
}

void xp_lua_push_bytecode_searcher(lua_State *state, const char *home) {
    XP_AUTOFREE char *path = xp_format("%s/bytecode/library", home);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    off_t size = fd >= 0 ? lseek(fd, 0, SEEK_END) : 0;
    void *bytes = xp_map_input(fd, 0, size, 0);
    if (fd >= 0)
        close(fd);
    lua_pushstring(state, home);
    *(void **)lua_newuserdata(state, sizeof bytes) = bytes;
    lua_pushinteger(state, bytes ? size : 0);
    lua_pushcclosure(state, search, 3);
}
