// One input, read as the body of a USDT note, and as a binary with such notes.
#include <unistd.h>

#include "fuzz.h"
#include "probes/probed_file.h"

static volatile size_t sink;

static void read_strings(const xp_usdt_note *note) {
    sink = strlen(note->provider) + strlen(note->name) + strlen(note->arguments);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    xp_usdt_note note;
    if (xp_usdt_note_parse(xp_cursor_over(bytes, size, false), size % 2 ? 4 : 8, size, &note))
        read_strings(&note);
    int fd = memory_file((xp_bytes){bytes, size});
    XP_AUTOFREE char *path = xp_format("/proc/self/fd/%d", fd);
    xp_probed_file *file = NULL;
    xp_file_facts facts;
    xp_error_free(xp_probed_file_open(path, &file, &facts));
    size_t count = 0;
    const xp_usdt_note *notes = file ? xp_usdt_notes(file, &count) : NULL;
    for (size_t i = 0; i < count; i++)
        read_strings(&notes[i]);
    if (file)
        xp_probed_file_close(file);
    close(fd);
    return 0;
}
