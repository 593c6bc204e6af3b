// The routines, with the one that names files. That is left out where it can be, since fitting its
// many types to the kernel takes 25 ms.
#include "capture/file_name.bpf.h"
#include "sums/routines.bpf.h"

enum { CACHED_FILES = 4096 };

_Static_assert(sizeof(file_name_buffer) <= XP_SUM_SPARE_WORDS * sizeof(__u64), "it has to fit");

// What changes when a descriptor's name does, short of renaming a folder above it.
typedef struct file_identity {
    void *entry, *mount, *parent;
    __u64 inode, name_or_ports;
} file_identity;

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, CACHED_FILES);
    __type(key, file_identity);
    __type(value, __u64);
} file_ids SEC(".maps");

ROUTINE(file_text, struct task_struct *task, __u64 descriptor, __s64 source) {
    struct file___name *file = open_file(task, descriptor);
    if (!file)
        return xp_unnamed_file(descriptor);
    struct dentry___name *entry = BPF_CORE_READ(file, f_path.dentry);
    file_identity identity = {entry, BPF_CORE_READ(file, f_path.mnt),
                              BPF_CORE_READ(entry, d_parent), BPF_CORE_READ(file, f_inode, i_ino),
                              BPF_CORE_READ(entry, d_name.hash_len)};
    if (identity.parent == entry && file_system_of(file) == SOCKFS_MAGIC) {
        struct sock___name *socket = socket_of(file);
        identity.name_or_ports = BPF_CORE_READ(socket, __sk_common.skc_portpair);
    }
    const __u64 *known = bpf_map_lookup_elem(&file_ids, &identity);
    if (known)
        return *known;
    workspace *space = workspace_for(source);
    if (!space)
        return xp_unnamed_file(descriptor);
    file_name_buffer *name = (file_name_buffer *)space->spare;
    name_file(task, file, name);
    __u64 id = publish_string(space, name->text, 0);
    if (!id)
        return xp_unnamed_file(descriptor);
    bpf_map_update_elem(&file_ids, &identity, &id, BPF_ANY);
    return id;
}
