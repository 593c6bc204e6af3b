// The running kernel's types and its functions' parameters, from BTF.
#include <bpf/btf.h>

#include "probes/probed_file.h"

xp_error *xp_probed_kernel_open(xp_probed_file **file) {
    struct btf *btf = btf__parse_raw("/sys/kernel/btf/vmlinux");
    if (!btf)
        return xp_error_new("the kernel's types need a kernel built with CONFIG_DEBUG_INFO_BTF");
    *file = xp_alloc(1, sizeof **file);
    (*file)->btf = btf;
    return NULL;
}

static const char *name_at(const xp_probed_file *file, uint32_t offset) {
    return offset ? btf__name_by_offset(file->btf, offset) : NULL;
}

// Without its typedefs and qualifiers.
static const struct btf_type *plain_type(const xp_probed_file *file, uint32_t id) {
    int plain = btf__resolve_type(file->btf, id);
    return btf__type_by_id(file->btf, plain > 0 ? plain : 0);
}

xp_type xp_btf_describe(const xp_probed_file *file, uint32_t id) {
    const struct btf_type *known = plain_type(file, id);
    int64_t size = btf__resolve_size(file->btf, id);
    xp_type type = {.name = name_at(file, known->name_off), .size = size > 0 ? size : 0};
    if (btf_is_int(known)) {
        type.kind = XP_TYPE_INTEGER;
        type.is_signed = btf_int_encoding(known) & BTF_INT_SIGNED;
        type.is_character = type.name && !strcmp(type.name, "char");
    } else if (btf_is_any_enum(known)) {
        type.kind = XP_TYPE_INTEGER;
        type.is_signed = btf_kflag(known);
    } else if (btf_is_ptr(known)) {
        type.kind = XP_TYPE_POINTER;
        type.target = known->type;
    } else if (btf_is_array(known)) {
        type.kind = XP_TYPE_ARRAY;
        type.target = btf_array(known)->type;
    } else if (btf_is_composite(known)) {
        type.kind = XP_TYPE_STRUCT;
    }
    return type;
}

void xp_btf_add_members(xp_probed_file *file, uint32_t id) {
    const struct btf_type *type = plain_type(file, id);
    for (int i = 0; i < btf_vlen(type); i++)
        *XP_APPEND(file->members) = (xp_member){
            .name = name_at(file, btf_members(type)[i].name_off),
            .type = btf_members(type)[i].type,
            .bit_offset = btf_member_bit_offset(type, i),
            .bit_size = btf_member_bitfield_size(type, i),
        };
}

const xp_member *xp_kernel_parameters(xp_probed_file *kernel, const char *function,
                                      xp_signature *signature, size_t *count) {
    int id = btf__find_by_name_kind(kernel->btf, function, BTF_KIND_FUNC);
    if (id <= 0)
        return NULL;
    const struct btf_type *prototype =
        btf__type_by_id(kernel->btf, btf__type_by_id(kernel->btf, id)->type);
    *signature = (xp_signature){.result = prototype->type, .is_external = true};
    kernel->members.count = 0;
    for (int i = 0; i < btf_vlen(prototype); i++) {
        const struct btf_param *parameter = &btf_params(prototype)[i];
        *XP_APPEND(kernel->members) =
            (xp_member){.name = name_at(kernel, parameter->name_off), .type = parameter->type};
    }
    return xp_listed_members(kernel, count);
}

uint32_t xp_kernel_struct(xp_probed_file *kernel, const char *name) {
    int id = btf__find_by_name_kind(kernel->btf, name, BTF_KIND_STRUCT);
    return id > 0 ? id : 0;
}
