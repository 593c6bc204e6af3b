#pragma once
// Names what a task's descriptor refers to: a path as the task would write it, a socket by its
// addresses, as in "tcp 10.0.0.1:40312 -> 10.0.0.2:5432", or "pipe:[INODE]".

#include <linux/magic.h>

#include "capture/bpf_kernel.bpf.h"

#include <bpf/bpf_endian.h>

enum { FILE_NAME_BYTES = 1024, LONGEST_COMPONENT = 255, MOST_PATH_STEPS = 48 };
enum { FAMILY_UNIX = 1, FAMILY_INET = 2, FAMILY_INET6 = 10, PROTOCOL_TCP = 6, PROTOCOL_UDP = 17 };

// Too large for the stack, so it has to lie in a map.
typedef struct file_name_buffer {
    char text[FILE_NAME_BYTES];
    // A path is built backwards here. The verifier cannot tell that the extra room goes unused.
    char path[FILE_NAME_BYTES + LONGEST_COMPONENT + 1];
    volatile __u64 start; // in memory, so that the verifier need not follow each of its values
} file_name_buffer;

struct qstr___name {
    __u64 hash_len; // the length is the upper half
    const unsigned char *name;
} KERNEL_TYPE;

struct super_block___name {
    unsigned long s_magic;
} KERNEL_TYPE;

struct inode___name {
    unsigned long i_ino;
    struct super_block___name *i_sb;
} KERNEL_TYPE;

struct dentry___name {
    struct dentry___name *d_parent;
    struct qstr___name d_name;
} KERNEL_TYPE;

struct vfsmount___name {
    struct dentry___name *mnt_root;
} KERNEL_TYPE;

struct mount___name {
    struct mount___name *mnt_parent;
    struct dentry___name *mnt_mountpoint;
    struct vfsmount___name mnt;
} KERNEL_TYPE;

struct path___name {
    struct vfsmount___name *mnt;
    struct dentry___name *dentry;
} KERNEL_TYPE;

struct file___name {
    struct path___name f_path;
    struct inode___name *f_inode;
    void *private_data;
} KERNEL_TYPE;

struct fdtable___name {
    unsigned int max_fds;
    struct file___name **fd;
} KERNEL_TYPE;

struct files_struct___name {
    struct fdtable___name *fdt;
} KERNEL_TYPE;

struct fs_struct___name {
    struct path___name root;
} KERNEL_TYPE;

struct task_struct___name {
    struct files_struct___name *files;
    struct fs_struct___name *fs;
} KERNEL_TYPE;

struct in6_addr___name {
    __u32 words[4];
};

struct sock_common___name {
    __u32 skc_daddr, skc_rcv_saddr, skc_portpair;
    __u16 skc_dport, skc_num;
    unsigned short skc_family;
    struct in6_addr___name skc_v6_daddr, skc_v6_rcv_saddr;
} KERNEL_TYPE;

struct sock___name {
    struct sock_common___name __sk_common;
    __u16 sk_protocol;
} KERNEL_TYPE;

struct socket___name {
    struct sock___name *sk;
} KERNEL_TYPE;

struct unix_address___name {
    int len;
    struct sockaddr_un___name {
        unsigned short sun_family;
    } name[];
} KERNEL_TYPE;

struct unix_sock___name {
    struct unix_address___name *addr;
    struct unix_sock___name *peer;
} KERNEL_TYPE;

// NULL if the descriptor is not open.
static __always_inline struct file___name *open_file(struct task_struct *task, __u32 descriptor) {
    struct fdtable___name *table = BPF_CORE_READ((struct task_struct___name *)task, files, fdt);
    struct file___name *file = NULL;
    if (descriptor < BPF_CORE_READ(table, max_fds))
        bpf_probe_read_kernel(&file, sizeof(void *), BPF_CORE_READ(table, fd) + descriptor);
    return file;
}

static __always_inline unsigned long file_system_of(struct file___name *file) {
    return BPF_CORE_READ(file, f_inode, i_sb, s_magic);
}

static __always_inline struct sock___name *socket_of(struct file___name *file) {
    struct socket___name *socket = BPF_CORE_READ(file, private_data);
    return BPF_CORE_READ(socket, sk);
}

// Puts a slash and the entry's name in front of the path so far. False if there is no room.
static __always_inline bool prepend_component(file_name_buffer *buffer,
                                              struct dentry___name *entry) {
    __u64 length = BPF_CORE_READ(entry, d_name.hash_len) >> 32 & LONGEST_COMPONENT;
    if (length + sizeof "/..." > buffer->start)
        return false;
    buffer->start -= length + 1;
    char *slash = &buffer->path[buffer->start & (FILE_NAME_BYTES - 1)];
    *slash = '/';
    bpf_probe_read_kernel(slash + 1, length, BPF_CORE_READ(entry, d_name.name));
    return true;
}

// False if only the end of the path fits.
static __always_inline bool walk_path(struct task_struct *task, struct file___name *file,
                                      file_name_buffer *buffer) {
    struct fs_struct___name *folders = BPF_CORE_READ((struct task_struct___name *)task, fs);
    struct dentry___name *root = BPF_CORE_READ(folders, root.dentry);
    struct dentry___name *entry = BPF_CORE_READ(file, f_path.dentry);
    __u64 inner = bpf_core_field_offset(struct mount___name, mnt);
    struct mount___name *root_mount = (void *)((char *)BPF_CORE_READ(folders, root.mnt) - inner);
    struct mount___name *mount = (void *)((char *)BPF_CORE_READ(file, f_path.mnt) - inner);
#pragma clang loop unroll(disable)
    for (int step = 0; step < MOST_PATH_STEPS; step++) {
        if (entry == root && mount == root_mount)
            return true;
        if (entry == BPF_CORE_READ(mount, mnt.mnt_root)) {
            struct mount___name *outer = BPF_CORE_READ(mount, mnt_parent);
            if (outer == mount)
                return true;
            entry = BPF_CORE_READ(mount, mnt_mountpoint);
            mount = outer;
            continue;
        }
        if (!prepend_component(buffer, entry))
            return false;
        struct dentry___name *parent = BPF_CORE_READ(entry, d_parent);
        if (parent == entry) { // in no folder, as a memfd is
            buffer->start++;
            return true;
        }
        entry = parent;
    }
    return false;
}

static __always_inline void name_path(struct task_struct *task, struct file___name *file,
                                      file_name_buffer *buffer) {
    buffer->start = FILE_NAME_BYTES - 1;
    buffer->path[FILE_NAME_BYTES - 1] = '\0';
    if (!walk_path(task, file, buffer)) {
        buffer->start -= 3;
        __builtin_memcpy(&buffer->path[buffer->start & (FILE_NAME_BYTES - 1)], "...", 3);
    }
    const char *path = &buffer->path[buffer->start & (FILE_NAME_BYTES - 1)];
    if (bpf_probe_read_kernel_str(buffer->text, FILE_NAME_BYTES, path) == 1)
        __builtin_memcpy(buffer->text, "/", 2);
}

// By its own address, else by its peer's. False if neither has one.
static __always_inline bool name_unix_socket(struct unix_sock___name *socket, char *text) {
    enum { PREFIX = sizeof "unix " - 1, LONGEST = 127, FAMILY_BYTES = 2 };
    struct unix_address___name *address = BPF_CORE_READ(socket, addr);
    if (!address)
        address = BPF_CORE_READ(socket, peer, addr);
    if (!address)
        return false;
    __u64 length = (BPF_CORE_READ(address, len) - FAMILY_BYTES) & LONGEST;
    char *name = (char *)address + bpf_core_field_offset(struct unix_address___name, name);
    __builtin_memcpy(text, "unix ", PREFIX);
    bpf_probe_read_kernel(text + PREFIX, length, name + FAMILY_BYTES);
    text[PREFIX + length] = '\0';
    if (!text[PREFIX])
        text[PREFIX] = '@'; // an abstract name
    return true;
}

static __always_inline void name_internet_socket(struct sock___name *socket, bool is_version_6,
                                                 char *text) {
    struct sock_common___name *common = &socket->__sk_common;
    __u16 protocol = BPF_CORE_READ(socket, sk_protocol);
    __u64 kind = (__u64)(protocol == PROTOCOL_TCP   ? "tcp"
                         : protocol == PROTOCOL_UDP ? "udp"
                                                    : "ip");
    __u64 own_port = BPF_CORE_READ(common, skc_num);
    __u64 other_port = bpf_ntohs(BPF_CORE_READ(common, skc_dport));
    __u64 values[] = {kind, 0, own_port, 0, other_port};
    if (is_version_6 && bpf_core_field_exists(common->skc_v6_daddr)) {
        values[1] = (__u64)&common->skc_v6_rcv_saddr;
        values[3] = (__u64)&common->skc_v6_daddr;
        if (other_port)
            bpf_snprintf(text, FILE_NAME_BYTES, "%s [%pI6]:%u -> [%pI6]:%u", values, 5 * 8);
        else
            bpf_snprintf(text, FILE_NAME_BYTES, "%s [%pI6]:%u", values, 3 * 8);
        return;
    }
    values[1] = (__u64)&common->skc_rcv_saddr;
    values[3] = (__u64)&common->skc_daddr;
    if (other_port)
        bpf_snprintf(text, FILE_NAME_BYTES, "%s %pI4:%u -> %pI4:%u", values, 5 * 8);
    else
        bpf_snprintf(text, FILE_NAME_BYTES, "%s %pI4:%u", values, 3 * 8);
}

static __always_inline void name_socket(struct file___name *file, __u64 inode, char *text) {
    struct sock___name *socket = socket_of(file);
    unsigned short family = BPF_CORE_READ(socket, __sk_common.skc_family);
    if (family == FAMILY_INET || family == FAMILY_INET6)
        name_internet_socket(socket, family == FAMILY_INET6, text);
    else if (family != FAMILY_UNIX)
        bpf_snprintf(text, FILE_NAME_BYTES, "socket:[%llu]", &inode, sizeof inode);
    else if (!name_unix_socket((struct unix_sock___name *)socket, text))
        bpf_snprintf(text, FILE_NAME_BYTES, "unix:[%llu]", &inode, sizeof inode);
}

// Leaves the name in `buffer->text`, with a NUL. `file` is from open_file.
static __noinline int name_file(struct task_struct *task, struct file___name *file,
                                file_name_buffer *buffer) {
    __u64 inode = BPF_CORE_READ(file, f_inode, i_ino);
    unsigned long file_system = file_system_of(file);
    if (file_system == SOCKFS_MAGIC)
        name_socket(file, inode, buffer->text);
    else if (file_system == PIPEFS_MAGIC)
        bpf_snprintf(buffer->text, FILE_NAME_BYTES, "pipe:[%llu]", &inode, sizeof inode);
    else
        name_path(task, file, buffer);
    return 0;
}
