#pragma once
// Loads the BPF programs that are built into xperf. Each NAME.bpf.c in the engine becomes the image
// `xp_NAME_bpf`. Nothing is pinned, so all of it leaves the kernel when xperf does, however it
// ends.
//
// The steps are open, set, load, attach and close. In between, use libbpf on `object` directly.
// XPERF_BPF=off makes every open fail, as it does for a user who may not load programs.

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "xperf/bpf_target.h"
#include "xperf/error.h"

typedef struct xp_bpf_image {
    const char *name;
    const char *start, *end;
} xp_bpf_image;

typedef struct xp_bpf {
    struct bpf_object *object;
    struct {
        struct bpf_link **items;
        size_t count, capacity;
    } links;
} xp_bpf;

// Fails at once, and cheaply, where programs cannot be loaded. The message names the cure.
xp_error *xp_bpf_open(xp_bpf *bpf, const xp_bpf_image *image);
// Before loading: sets a `const volatile` global, whose value the verifier then knows.
void xp_bpf_set(xp_bpf *bpf, const char *global, const void *value, size_t size);
// Before loading: leaves a program out.
void xp_bpf_skip(xp_bpf *bpf, const char *program);
// `target` is for objects that include bpf_target.bpf.h, and otherwise NULL. From here on its tasks
// are followed. XPERF_BPF=log prints what libbpf and the verifier say.
xp_error *xp_bpf_load(xp_bpf *bpf, const xp_bpf_target *target);
// Attaches a program where its section says.
xp_error *xp_bpf_attach(xp_bpf *bpf, const char *program);
// Takes over a link from one of libbpf's attach calls, or reports why there is none.
xp_error *xp_bpf_keep_link(xp_bpf *bpf, struct bpf_link *link, const char *what);
// Runs an "iter/task" program once over every task.
xp_error *xp_bpf_visit_tasks(xp_bpf *bpf, const char *program);
// The same through a link that the caller has made.
xp_error *xp_bpf_run_iterator(int link, const char *program);
// Stops the programs. The maps can still be read.
void xp_bpf_detach(xp_bpf *bpf);
// Harmless on a zeroed or closed one.
void xp_bpf_close(xp_bpf *bpf);

static inline struct bpf_program *xp_bpf_program(const xp_bpf *bpf, const char *name) {
    return bpf_object__find_program_by_name(bpf->object, name);
}

static inline struct bpf_map *xp_bpf_map(const xp_bpf *bpf, const char *name) {
    return bpf_object__find_map_by_name(bpf->object, name);
}

static inline int xp_bpf_map_fd(const xp_bpf *bpf, const char *name) {
    return bpf_object__find_map_fd_by_name(bpf->object, name);
}
