#include "host/yaml.h"

#include <lauxlib.h>
#include <stdbool.h>
#include <yaml.h>

// libyaml's scanner is quadratic in the depth, so the limit has to stop it early.
enum { MAX_DEPTH = 64 };

typedef struct event_list {
    lua_State *state;
    int slots;
} event_list;

static void push_event(event_list *list, const char *kind, const yaml_event_t *event,
                       const yaml_char_t *value, size_t size) {
    lua_pushstring(list->state, kind);
    lua_rawseti(list->state, -2, ++list->slots);
    lua_pushinteger(list->state, (lua_Integer)event->start_mark.line + 1);
    lua_rawseti(list->state, -2, ++list->slots);
    lua_pushlstring(list->state, value ? (const char *)value : "", size);
    lua_rawseti(list->state, -2, ++list->slots);
}

static void push_named(event_list *list, const char *kind, const yaml_event_t *event,
                       const yaml_char_t *name) {
    push_event(list, kind, event, name, name ? strlen((const char *)name) : 0);
}

static void push_node(event_list *list, const char *kind, const yaml_event_t *event,
                      const yaml_char_t *anchor, const yaml_char_t *tag) {
    if (anchor)
        push_named(list, "anchor", event, anchor);
    if (tag)
        push_named(list, "tag", event, tag);
    if (event->type == YAML_SCALAR_EVENT)
        push_event(list, kind, event, event->data.scalar.value, event->data.scalar.length);
    else
        push_named(list, kind, event, NULL);
}

// Returns the change in depth.
static int translate(event_list *list, const yaml_event_t *event) {
    switch (event->type) {
    case YAML_SCALAR_EVENT:
        push_node(list, event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE ? "plain" : "quoted",
                  event, event->data.scalar.anchor, event->data.scalar.tag);
        return 0;
    case YAML_SEQUENCE_START_EVENT:
        push_node(list, "list", event, event->data.sequence_start.anchor,
                  event->data.sequence_start.tag);
        return 1;
    case YAML_MAPPING_START_EVENT:
        push_node(list, "map", event, event->data.mapping_start.anchor,
                  event->data.mapping_start.tag);
        return 1;
    case YAML_SEQUENCE_END_EVENT:
    case YAML_MAPPING_END_EVENT:
        push_named(list, "end", event, NULL);
        return -1;
    case YAML_ALIAS_EVENT:
        push_named(list, "alias", event, event->data.alias.anchor);
        return 0;
    default:
        return 0;
    }
}

static size_t line_of_problem(const yaml_parser_t *parser, const char *text, size_t size) {
    if (parser->error != YAML_READER_ERROR)
        return parser->problem_mark.line + 1;
    size_t line = 1;
    for (size_t i = 0; i < parser->problem_offset && i < size; i++)
        line += text[i] == '\n';
    return line;
}

int xp_lua_yaml_events(lua_State *state) {
    size_t size;
    const char *text = luaL_checklstring(state, 1, &size);
    yaml_parser_t parser;
    yaml_parser_initialize(&parser);
    yaml_parser_set_input_string(&parser, (const yaml_char_t *)text, size);
    lua_newtable(state);
    event_list list = {state, 0};
    int depth = 0;
    bool done = false;
    for (yaml_event_t event; !done && depth <= MAX_DEPTH && yaml_parser_parse(&parser, &event);) {
        depth += translate(&list, &event);
        done = event.type == YAML_STREAM_END_EVENT;
        yaml_event_delete(&event);
    }
    if (!done) {
        lua_pushnil(state);
        if (depth > MAX_DEPTH) {
            lua_pushinteger(state, (lua_Integer)parser.mark.line + 1);
            lua_pushfstring(state, "nested more than %d deep", MAX_DEPTH);
        } else {
            lua_pushinteger(state, (lua_Integer)line_of_problem(&parser, text, size));
            lua_pushfstring(state, "%s %s", parser.problem, parser.context ? parser.context : "");
        }
    }
    yaml_parser_delete(&parser);
    return done ? 1 : 3;
}
