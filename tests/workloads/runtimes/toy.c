// The interpreter that the manual's guide to runtime modules describes. It runs main, which calls
// native code, which calls back into work.
#include <stdbool.h>
#include <stddef.h>
#include <time.h>

struct text {
    size_t length;
    char bytes[8];
};
struct function {
    const struct text *name, *file;
};
struct frame {
    struct frame *caller;
    const struct function *function;
    int line;
    bool is_entry;
};

const int toy_version = 2;
struct frame *volatile current_frame;

static struct text file = {5, "a.toy"}, main_name = {4, "main"}, work_name = {4, "work"};
static const struct function toy_main = {&main_name, &file}, work = {&work_name, &file};

void toy_run(const struct function *function);

void call_back(void) {
    toy_run(&work);
}

void toy_run(const struct function *function) {
    struct frame frame = {current_frame, function, 7, true};
    current_frame = &frame;
    if (function == &toy_main)
        call_back();
    while (function == &work && clock() < CLOCKS_PER_SEC / 5)
        for (volatile int i = 0; i < 100000; i++)
            continue;
    current_frame = frame.caller;
}

int main(void) {
    toy_run(&toy_main);
    return 0;
}
