// What hardware adds to a sample: branches, registers, and the source of data.

#include "base/cursor.h"
#include "text/printer.h"
#include "xperf/data_source.h"

static void put_branch_end(xp_printer *printer, uint32_t fields, const xp_sample *row,
                           uint64_t address, xp_output *output) {
    bool is_plain = fields & XP_LINE_BRSTACK;
    uint32_t location =
        is_plain && !(fields & XP_LINE_DSO) ? 0 : xp_session_locate(printer->session, row, address);
    if (!is_plain && fields & XP_LINE_BRSTACKSYM) {
        xp_print_symbol(printer, location, true, output);
    } else {
        const xp_location *place =
            is_plain ? NULL : xp_session_location(printer->session, location);
        if (place && place->dso->identity.kind == XP_DSO_KERNEL)
            address -= place->dso->identity.reference_address;
        else if (place && place->dso->identity.kind != XP_DSO_UNKNOWN)
            address = place->offset;
        xp_put(output, "0x", 2);
        xp_put_number(output, address, 16, 0, ' ');
    }
    xp_print_object(printer, location, fields, output);
}

static void put_branch_flags(xp_branch_flags flags, xp_output *output) {
    enum { EXTENDED_TYPE = 15 };
    static const char *const types[] = {"",         "COND", "UNCOND",  "IND",    "CALL",
                                        "IND_CALL", "RET",  "SYSCALL", "SYSRET", "COND_CALL",
                                        "COND_RET", "ERET", "IRQ",     "SERROR", "NO_TX"};
    static const char *const extended_types[16] = {
        "FAULT_ALGN", "FAULT_DATA", "FAULT_INST", "ARCH_1", "ARCH_2", "ARCH_3", "ARCH_4", "ARCH_5"};
    static const char *const speculations[] = {"-", "SPEC_WRONG_PATH", "NON_SPEC_CORRECT_PATH",
                                               "SPEC_CORRECT_PATH"};
    const char *name =
        flags.type == EXTENDED_TYPE ? extended_types[flags.extended_type] : types[flags.type];
    char prediction = flags.predicted ? 'P' : flags.mispredicted ? 'M' : '-';
    xp_put(
        output,
        (char[]){'/', prediction, '/', "-X"[flags.in_transaction], '/', "-A"[flags.aborted], '/'},
        7);
    xp_put_number(output, flags.cycles, 10, 0, ' ');
    xp_put_char(output, '/');
    xp_put_string(output, name ? name : "");
    xp_put_char(output, '/');
    xp_put_string(output, speculations[flags.speculation]);
    xp_put_char(output, ' ');
}

void xp_print_branches(xp_printer *printer, uint32_t fields, const xp_sample *row,
                       xp_output *output) {
    bool by_name = !(fields & XP_LINE_BRSTACK) && fields & XP_LINE_BRSTACKSYM;
    for (uint32_t i = 0; i < row->branch_count; i++) {
        // perf runs the first name into whatever stands before it.
        xp_put_repeated(output, ' ', !by_name);
        put_branch_end(printer, fields, row, row->branches[i].from, output);
        xp_put_char(output, '/');
        put_branch_end(printer, fields, row, row->branches[i].to, output);
        put_branch_flags(row->branches[i].flags, output);
    }
}

void xp_print_registers(const xp_printer *printer, const uint8_t *values, uint64_t mask,
                        unsigned abi, xp_output *output) {
    if (!values || !abi)
        return;
    xp_put_format(output, " ABI:%u ", abi);
    for (; mask; mask &= mask - 1, values += sizeof(uint64_t)) {
        const char *name = printer->options.register_names[__builtin_ctzll(mask)];
        xp_put_format(output, "%5s:0x%llx ", name ? name : "unknown",
                      (unsigned long long)xp_load64(values));
    }
}

void xp_print_data_source(uint64_t source, size_t *width, xp_output *output) {
    enum { LONGEST = 1024 };
    xp_output_room(output, LONGEST); // so that the size only grows
    size_t start = output->size;
    xp_data_source_put(output, source);
    size_t length = output->size - start;
    *width = length > *width ? length : *width;
    xp_put_repeated(output, ' ', *width - length);
}

void xp_print_page_size(uint64_t size, xp_output *output) {
    const char *unit = "BKMGT";
    for (; size >= 1024 && unit[1]; unit++)
        size /= 1024;
    if (size)
        xp_put_format(output, " %u%c", (unsigned)size, *unit);
    else
        xp_put_string(output, " N/A");
}
