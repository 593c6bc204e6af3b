// Reads the notes that <sys/sdt.h> leaves in a binary.
#include "probes/probed_file.h"

enum { NT_STAPSDT = 3 };

static uint64_t read_address(xp_cursor *body, size_t word_size) {
    return word_size == 8 ? xp_cursor_u64(body) : xp_cursor_u32(body);
}

bool xp_usdt_note_parse(xp_cursor body, size_t word_size, uint64_t base, xp_usdt_note *note) {
    note->offset = read_address(&body, word_size);
    uint64_t linked_base = read_address(&body, word_size);
    note->semaphore = read_address(&body, word_size);
    note->provider = xp_cursor_string(&body);
    note->name = xp_cursor_string(&body);
    note->arguments = xp_cursor_string(&body);
    // Prelinking moves the code and that section, but does not rewrite the notes.
    uint64_t shift = base && linked_base ? base - linked_base : 0;
    note->offset += shift;
    note->semaphore += note->semaphore ? shift : 0;
    return !body.overrun;
}

// A linker leaves the note of a function that it has discarded, with an address near 0.
static bool is_in_code(const xp_elf *elf, uint64_t address) {
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf->handle, section));)
        if (gelf_getshdr(section, &header) && header.sh_flags & SHF_EXECINSTR &&
            address - header.sh_addr < header.sh_size)
            return true;
    return false;
}

const xp_usdt_note *xp_usdt_notes(xp_probed_file *file, size_t *count) {
    const xp_elf *elf = file->object->binary;
    GElf_Shdr header;
    uint64_t base = xp_elf_section(elf, ".stapsdt.base", &header) ? header.sh_addr : 0;
    size_t word_size = elf->header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
    Elf_Data *data = elf_getdata(xp_elf_section(elf, ".note.stapsdt", &header), NULL);
    GElf_Nhdr entry;
    file->notes.count = 0;
    for (size_t at = 0, name_at, body_at;
         data && (at = gelf_getnote(data, at, &entry, &name_at, &body_at));) {
        xp_cursor body = xp_cursor_over((char *)data->d_buf + body_at, entry.n_descsz, false);
        xp_usdt_note note;
        if (entry.n_type != NT_STAPSDT || !xp_usdt_note_parse(body, word_size, base, &note) ||
            !is_in_code(elf, note.offset))
            continue;
        note.offset = xp_offset_of_address(file, note.offset);
        note.semaphore = note.semaphore ? xp_offset_of_address(file, note.semaphore) : 0;
        *XP_APPEND(file->notes) = note;
    }
    *count = file->notes.count;
    return file->notes.items;
}
