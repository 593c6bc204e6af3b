// Text for fields that are runs of bytes: addresses, UUIDs, masks and dumps.
#include <arpa/inet.h>
#include <ctype.h>
#include <inttypes.h>

#include "base/output.h"
#include "tracepoints/program.h"
#include "xperf/text.h"

// Address families, which are the same on every architecture.
enum { FAMILY_IP4 = 2, FAMILY_IP6 = 10 };

void xp_print_hex(xp_output *output, xp_cursor bytes, size_t count, const char *separator) {
    for (size_t i = 0; i < count && xp_cursor_left(&bytes); i++) {
        xp_put_string(output, i ? separator : "");
        xp_put_number(output, xp_cursor_u8(&bytes), 16, 2, '0');
    }
}

void xp_print_bitmask(xp_output *output, xp_cursor bytes) {
    bool big_endian = xp_trace_is_big_endian(bytes.swap);
    for (size_t size = xp_cursor_left(&bytes), left = size; left--;) {
        xp_put_number(output, bytes.at[big_endian ? size - 1 - left : left], 16, 2, '0');
        xp_put_repeated(output, ',', left && left % 4 == 0);
    }
}

static bool has_cpu(xp_cursor mask, size_t cpu, unsigned long_size) {
    size_t bits = 8 * long_size;
    return xp_trace_read(mask, cpu / bits * long_size, long_size) >> cpu % bits & 1;
}

void xp_print_cpumask(xp_output *output, xp_cursor bytes, unsigned long_size) {
    const char *separator = "";
    for (size_t cpu = 0; cpu < 8 * xp_cursor_left(&bytes); cpu++) {
        if (!has_cpu(bytes, cpu, long_size))
            continue;
        size_t first = cpu;
        while (has_cpu(bytes, cpu + 1, long_size))
            cpu++;
        xp_put_format(output, cpu > first ? "%s%zu-%zu" : "%s%zu", separator, first, cpu);
        separator = ",";
    }
}

// `groups` has a digit for the number of bytes in each. Bytes are taken in `order`, if it is given.
static void put_groups(xp_output *output, xp_cursor bytes, const char *groups, const char *format,
                       const char *separator, const uint8_t *order) {
    size_t at = 0;
    for (const char *group = groups; *group; group++) {
        xp_put_string(output, at ? separator : "");
        for (size_t end = at + *group - '0'; at < end; at++)
            xp_put_format(output, format,
                          (unsigned)xp_trace_read(bytes, order ? order[at] : at, 1));
    }
}

static void put_ip4(xp_output *output, xp_cursor bytes, const char *letters) {
    bool little_endian = !xp_trace_is_big_endian(bytes.swap);
    bool reversed = strchr(letters, 'l') || (strchr(letters, 'h') && little_endian);
    put_groups(output, bytes, "1111", *letters == 'i' ? "%03u" : "%u", ".",
               reversed ? (const uint8_t[]){3, 2, 1, 0} : NULL);
}

static void put_ip6(xp_output *output, xp_cursor bytes, const char *letters) {
    char text[INET6_ADDRSTRLEN];
    if (*letters == 'I' && strchr(letters, 'c') && xp_cursor_left(&bytes) >= 16)
        xp_put_string(output, inet_ntop(AF_INET6, bytes.at, text, sizeof text));
    else
        put_groups(output, bytes, "22222222", "%02x", *letters == 'I' ? ":" : "", NULL);
}

static void put_socket_address(xp_output *output, xp_cursor bytes, const char *letters) {
    unsigned family = xp_cursor_u16(&bytes), port = xp_cursor_u8(&bytes) << 8;
    port |= xp_cursor_u8(&bytes);
    bool with_port = strchr(letters, 'p');
    if (family == FAMILY_IP4) {
        put_ip4(output, bytes, letters);
    } else if (family == FAMILY_IP6) {
        xp_cursor_u32(&bytes); // the flow label
        xp_put_repeated(output, '[', with_port);
        put_ip6(output, bytes, letters);
        xp_put_repeated(output, ']', with_port);
    } else {
        return;
    }
    if (with_port)
        xp_put_format(output, ":%u", port);
}

static void put_uuid(xp_output *output, xp_cursor bytes, char style) {
    static const uint8_t guid_order[] = {3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15};
    put_groups(output, bytes, "42226", style == 'B' || style == 'L' ? "%02X" : "%02x", "-",
               style == 'l' || style == 'L' ? guid_order : NULL);
}

bool xp_print_bytes_extension(const xp_print_run *run, const xp_print_step *step) {
    const xp_print_node *node = step->value;
    while (node->kind == XP_NODE_CAST)
        node = node->children;
    if (node->kind != XP_NODE_FIELD)
        return false;
    xp_output *output = run->output;
    xp_cursor bytes = xp_trace_field_span(node->field, run->payload);
    const char *letters = step->extension;
    char kind = letters[0], style = letters[1];
    bool is_ip = kind == 'I' || kind == 'i';
    if (is_ip && style == '4')
        put_ip4(output, bytes, letters);
    else if (is_ip && style == '6')
        put_ip6(output, bytes, letters);
    else if (is_ip && style == 'S')
        put_socket_address(output, bytes, letters);
    else if (kind == 'M' || kind == 'm')
        put_groups(output, bytes, "111111", "%02x",
                   kind == 'm'    ? ""
                   : style == 'F' ? "-"
                                  : ":",
                   style == 'R' ? (const uint8_t[]){5, 4, 3, 2, 1, 0} : NULL);
    else if (kind == 'U')
        put_uuid(output, bytes, style);
    else if (kind == 'h')
        xp_print_hex(output, bytes, step->width ? step->width : 1,
                     style == 'C'   ? ":"
                     : style == 'D' ? "-"
                     : style == 'N' ? ""
                                    : " ");
    else if (kind == 'b' && style == 'l')
        xp_print_cpumask(output, bytes, run->owner->long_size);
    else if (kind == 'b')
        xp_print_bitmask(output, bytes);
    else
        return false;
    return true;
}

static void put_raw_number(xp_output *output, const xp_trace_field *field, uint64_t value) {
    bool is_long = strstr(field->type, "long");
    if (strchr(field->type, '*') || (is_long && (!field->is_signed || field->size == 4)))
        xp_put_format(output, "0x%" PRIx64, value);
    else if (field->is_signed)
        xp_put_format(output, "%*" PRId64, field->size == 2 ? 2 : 1,
                      xp_trace_extend_sign(value, field->size));
    else
        xp_put_number(output, value, 10, 0, ' ');
}

static void put_raw_array(xp_output *output, const xp_trace_field *field, xp_cursor bytes) {
    size_t length = strnlen((const char *)bytes.at, xp_cursor_left(&bytes));
    bool is_text =
        strstr(field->type, "char") || strstr(field->type, "u8") || strstr(field->type, "s8");
    for (size_t i = 0; i < length; i++)
        is_text &= isprint(bytes.at[i]) || isspace(bytes.at[i]);
    if (is_text) {
        xp_text_put_inert(output, (const char *)bytes.at, length);
        return;
    }
    xp_put_string(output, "ARRAY[");
    xp_print_hex(output, bytes, SIZE_MAX, ", ");
    xp_put_char(output, ']');
}

void xp_print_raw_fields(const xp_print_run *run, const xp_tracepoint *tracepoint) {
    for (uint32_t i = 0; i < tracepoint->field_count; i++) {
        const xp_trace_field *field = &tracepoint->fields[i];
        if (field->common)
            continue;
        xp_put_char(run->output, ' ');
        xp_put_string(run->output, field->name);
        xp_put_char(run->output, '=');
        if (field->kind == XP_TRACE_NUMBER)
            put_raw_number(run->output, field,
                           xp_trace_read(run->payload, field->offset, field->size));
        else
            put_raw_array(run->output, field, xp_trace_field_span(field, run->payload));
    }
}
