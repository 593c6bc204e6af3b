#include "capture/stopped_threads.h"

#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/output.h"
#include "capture/captured_stack.h"
#include "capture/unwinding.h"

typedef struct walk_host {
    int32_t tid;
    xp_output items;
} walk_host;

static bool walk_read(walk_host *host, void *into, uint32_t size, uint64_t address) {
    struct iovec here = {into, size}, there = {(void *)address, size};
    return process_vm_readv(host->tid, &here, 1, &there, 1, 0) == size;
}

static char *walk_room(walk_host *host, uint32_t size) {
    return xp_output_room(&host->items, size);
}

static void walk_keep(walk_host *host, uint32_t size) {
    host->items.size += size;
}

#include "capture/walk_step.h"

enum { PIECE_BYTES = 32 << 10, MOST_STACK_BYTES = 1 << 20, MOST_KERNEL_FRAMES = 256 };

static xp_stack_copy *new_copy(const xp_stopped_thread *thread, xp_stack_copy_kind kind,
                               size_t size) {
    xp_stack_copy *copy = xp_resize(NULL, 1, sizeof *copy + size);
    *copy = (xp_stack_copy){
        .time = thread->time, .cpu = thread->cpu, .tid = thread->tid, .size = size, .kind = kind};
    return copy;
}

// A stack ends where readable memory does: at the next thread's guard page, or its mapping's end.
static xp_stack_copy *read_stack(const xp_stopped_thread *thread) {
    uint64_t sp = thread->registers[XP_SAMPLED_SP];
    xp_stack_copy *first = NULL, **end = &first;
    for (uint64_t done = 0;; done += PIECE_BYTES) {
        *end = new_copy(thread, XP_COPY_PIECE, sizeof(xp_captured_piece) + PIECE_BYTES);
        xp_captured_piece *piece = (void *)(*end)->bytes;
        end = &(*end)->next;
        struct iovec here = {piece + 1, PIECE_BYTES}, there = {(void *)(sp + done), PIECE_BYTES};
        ssize_t size = process_vm_readv(thread->tid, &here, 1, &there, 1, 0);
        *piece =
            (xp_captured_piece){sp + done, sp, .size = size > 0 ? size : 0,
                                .flags = done ? 0 : XP_PIECE_FIRST, .index = done / PIECE_BYTES};
        if (size < PIECE_BYTES || done + PIECE_BYTES >= MOST_STACK_BYTES) {
            piece->flags |= XP_PIECE_LAST | (size == PIECE_BYTES ? XP_PIECE_TRUNCATED : 0);
            return first;
        }
    }
}

// Reading the register would stop the thread. But the C library tells the kernel of a list in the
// thread's own data, which on x86 begins with a pointer to itself, and on arm64 lies just below it.
static uint64_t thread_pointer_of(walk_host *host) {
    uint64_t list = 0, words[256];
    size_t size;
    if (syscall(SYS_get_robust_list, host->tid, &list, &size) != 0 || !list)
        return 0;
    uint64_t start = list - sizeof words;
    bool is_read = walk_read(host, words, sizeof words, start);
    for (size_t i = XP_LENGTH(words); is_read && i-- > 0;)
        if (words[i] == start + 8 * i)
            return words[i];
    return list;
}

// Adds the frames of the process's runtime, if it has one, after the pieces of its stack.
static void read_frames(xp_runtime_set *runtimes, const xp_stopped_thread *thread,
                        xp_stack_copy *pieces) {
    xp_runtime_process process;
    if (!xp_runtime_of_thread(runtimes, thread->tid, &process))
        return;
    walk_host host = {thread->tid, {.fd = -1}};
    walk_state state = {.registers = {[XP_WALK_BASE] = process.base,
                                      [XP_WALK_THREAD_POINTER] = thread_pointer_of(&host),
                                      [XP_WALK_FRAME_POINTER] = thread->registers[XP_SAMPLED_FP],
                                      [XP_WALK_STACK_POINTER] = thread->registers[XP_SAMPLED_SP]}};
    for (int step = 0; step < MOST_WALK_STEPS && state.end == WALK_RUNNING; step++)
        step_walk(&host, &runtimes->descriptions[process.walk]->walk, &state);

    while (pieces->next)
        pieces = pieces->next;
    xp_captured_piece piece = *(const xp_captured_piece *)pieces->bytes;
    piece.address = process.base;
    piece.size = host.items.size;
    piece.flags |= XP_PIECE_FRAMES | (state.end == WALK_STOPPED ? 0 : XP_PIECE_WALK_FAILED);
    piece.index++;
    piece.walk = process.walk;
    pieces->next = new_copy(thread, XP_COPY_PIECE, sizeof piece + piece.size);
    memcpy(pieces->next->bytes, &piece, sizeof piece);
    if (host.items.bytes)
        memcpy(pieces->next->bytes + sizeof piece, host.items.bytes, piece.size);
    xp_output_deinit(&host.items);
}

static void put_word_if(xp_output *out, bool present, uint64_t word) {
    if (present)
        xp_put(out, &word, sizeof word);
}

static void put_payload(xp_output *out, const xp_stopped_thread *thread) {
    size_t padding = -(sizeof(uint32_t) + thread->payload_size) % 8;
    xp_put(out, &(uint32_t){thread->payload_size + padding}, sizeof(uint32_t));
    xp_output_write(out, thread->payload, thread->payload_size);
    xp_put_repeated(out, 0, (long)padding);
}

void xp_put_thread_sample(xp_output *out, const xp_unwinding *unwinding,
                          const xp_stopped_thread *thread) {
    const xp_sample_layout *layout = xp_layout_by_id(xp_unwinding_layouts(unwinding), thread->id);
    const uint64_t after_stack = PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT |
                                 PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_PHYS_ADDR | PERF_SAMPLE_CGROUP |
                                 PERF_SAMPLE_DATA_PAGE_SIZE | PERF_SAMPLE_CODE_PAGE_SIZE;
    uint64_t type = layout->fields.sample_type;
    size_t frames = thread->kernel_frame_count < MOST_KERNEL_FRAMES ? thread->kernel_frame_count
                                                                    : MOST_KERNEL_FRAMES;
    struct perf_event_header header = {PERF_RECORD_SAMPLE,
                                       frames ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER, 0};
    xp_put(out, &header, sizeof header);
    put_word_if(out, type & PERF_SAMPLE_IDENTIFIER, thread->id);
    put_word_if(out, true, frames ? thread->kernel_frames[0] : thread->registers[XP_SAMPLED_PC]);
    xp_put(out, (int32_t[]){thread->pid, thread->tid}, 2 * sizeof(int32_t));
    put_word_if(out, true, thread->time);
    put_word_if(out, type & PERF_SAMPLE_ADDR, thread->addr);
    put_word_if(out, type & PERF_SAMPLE_CPU, (uint32_t)thread->cpu);
    put_word_if(out, type & PERF_SAMPLE_PERIOD, thread->period);
    put_word_if(out, true, frames + (frames > 0));
    put_word_if(out, frames, PERF_CONTEXT_KERNEL);
    xp_output_write(out, thread->kernel_frames, 8 * frames);
    if (type & PERF_SAMPLE_RAW)
        put_payload(out, thread);
    bool has_registers = thread->registers[XP_SAMPLED_SP];
    uint64_t abi = thread->is_32_bit ? PERF_SAMPLE_REGS_ABI_32 : PERF_SAMPLE_REGS_ABI_64;
    put_word_if(out, true, has_registers ? abi : PERF_SAMPLE_REGS_ABI_NONE);
    for (unsigned i = 0; has_registers && i < XP_MOST_SAMPLED_REGISTERS; i++)
        put_word_if(out, layout->fields.user_regs_mask >> i & 1, thread->registers[i]);
    xp_put_repeated(out, 0, 8L * (1 + __builtin_popcountll(type & after_stack)));
    ((struct perf_event_header *)out->bytes)->size = out->size;
}

xp_stack_copy *xp_sample_stopped_thread(xp_unwinding *unwinding, const xp_stopped_thread *thread) {
    XP_CLEANUP(xp_output_deinit) xp_output record = {.fd = -1};
    xp_put_thread_sample(&record, unwinding, thread);
    xp_stack_copy *sample = new_copy(thread, XP_COPY_STOPPED, record.size);
    memcpy(sample->bytes, record.bytes, record.size);
    sample->next = read_stack(thread);
    read_frames(xp_unwinding_runtimes(unwinding), thread, sample->next);
    return sample;
}
