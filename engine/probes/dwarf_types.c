// A binary's types and its functions' parameters, from DWARF.
#include <dwarf.h>

#include "probes/probed_file.h"
#include "symbols/dwarf.h"
#include "symbols/scopes.h"

enum { DEEPEST_NAMESPACE = 16 };

static const char *name_of(Dwarf_Die *die) {
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, DW_AT_name, &attribute));
}

// 0 if it is absent.
static uint64_t number_of(Dwarf_Die *die, unsigned name) {
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &number) == 0 ? number : 0;
}

static bool flag_of(Dwarf_Die *die, unsigned name) {
    Dwarf_Attribute attribute;
    bool flag;
    return dwarf_formflag(dwarf_attr_integrate(die, name, &attribute), &flag) == 0 && flag;
}

static uint32_t type_of(xp_probed_file *file, Dwarf_Die *die) {
    Dwarf_Attribute attribute;
    Dwarf_Die type;
    if (!dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &attribute), &type) ||
        dwarf_peel_type(&type, &type) != 0)
        return 0;
    // With type units, a stub leads to the definition.
    Dwarf_Die defined;
    bool is_stub = dwarf_formref_die(dwarf_attr(&type, DW_AT_signature, &attribute), &defined);
    *XP_APPEND(file->types) = is_stub ? defined : type;
    return file->types.count;
}

static bool is_struct(int tag) {
    return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

#define EACH_CHILD(parent, child)                                                                  \
    for (int more = dwarf_child(parent, child) == 0; more;                                         \
         more = dwarf_siblingof(child, child) == 0)

static bool find_definition(Dwarf_Die *scope, const char *name, int depth, Dwarf_Die *found) {
    Dwarf_Die child;
    EACH_CHILD(scope, &child) {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_namespace && depth < DEEPEST_NAMESPACE &&
            find_definition(&child, name, depth + 1, found))
            return true;
        const char *own = is_struct(tag) ? dwarf_diename(&child) : NULL;
        if (own && !strcmp(own, name) && !dwarf_hasattr(&child, DW_AT_declaration)) {
            *found = child;
            return true;
        }
    }
    return false;
}

// A unit may only declare a struct that another defines.
static void complete(xp_probed_file *file, Dwarf_Die *type) {
    const char *name = dwarf_diename(type);
    if (!name || !dwarf_hasattr(type, DW_AT_declaration))
        return;
    Dwarf *own = xp_dwarf_handle(xp_object_dwarf(file->object));
    Dwarf *handles[] = {own, dwarf_getalt(own)};
    Dwarf_Die unit;
    for (size_t i = 0; i < XP_LENGTH(handles) && handles[i]; i++)
        for (Dwarf_CU *at = NULL; !dwarf_get_units(handles[i], at, &at, NULL, NULL, &unit, NULL);)
            if (unit.addr && find_definition(&unit, name, 0, type))
                return;
}

static void describe_struct(Dwarf_Die *die, xp_type *type) {
    type->kind = XP_TYPE_STRUCT;
    type->has_destructor = number_of(die, DW_AT_calling_convention) == DW_CC_pass_by_reference;
    Dwarf_Die child;
    EACH_CHILD(die, &child) {
        const char *name = dwarf_diename(&child);
        type->has_variants |= dwarf_tag(&child) == DW_TAG_variant_part;
        type->has_destructor |= name && *name == '~' && !flag_of(&child, DW_AT_artificial) &&
                                number_of(&child, DW_AT_defaulted) != DW_DEFAULTED_in_class;
    }
}

static void describe_number(Dwarf_Die *die, xp_type *type) {
    uint64_t encoding = number_of(die, DW_AT_encoding);
    bool is_float = encoding == DW_ATE_float || encoding == DW_ATE_complex_float;
    type->kind = is_float ? XP_TYPE_FLOAT : XP_TYPE_INTEGER;
    type->is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
    type->is_character = type->name && !strcmp(type->name, "char") && type->size == 1;
}

xp_type xp_describe_type(xp_probed_file *file, uint32_t id) {
    if (file->btf)
        return xp_btf_describe(file, id);
    if (!id)
        return (xp_type){.kind = XP_TYPE_VOID};
    int tag = dwarf_tag(&file->types.items[id - 1]);
    if (is_struct(tag))
        complete(file, &file->types.items[id - 1]);
    Dwarf_Die die = file->types.items[id - 1];
    xp_type type = {.name = dwarf_diename(&die)};
    Dwarf_Word size;
    type.size = dwarf_aggregate_size(&die, &size) == 0 ? size : 0;
    if (is_struct(tag)) {
        describe_struct(&die, &type);
    } else if (tag == DW_TAG_base_type) {
        describe_number(&die, &type);
    } else if (tag == DW_TAG_enumeration_type) {
        type.kind = XP_TYPE_INTEGER;
        type.is_signed = xp_describe_type(file, type_of(file, &die)).is_signed;
    } else if (tag == DW_TAG_array_type) {
        type.kind = XP_TYPE_ARRAY;
        type.target = type_of(file, &die);
    } else if (tag != DW_TAG_unspecified_type) { // pointers, references, and Go's functions
        type.kind = XP_TYPE_POINTER;
        type.target = tag == DW_TAG_subroutine_type ? 0 : type_of(file, &die);
        type.size = type.size                                          ? type.size
                    : file->object->binary->header.e_machine == EM_386 ? 4
                                                                       : 8;
    }
    return type;
}

static uint64_t bit_offset_of(Dwarf_Die *member) {
    uint64_t bits = 8 * number_of(member, DW_AT_data_member_location);
    // Before DWARF 4, a bit field counts from the top of its storage unit.
    if (dwarf_hasattr(member, DW_AT_bit_offset))
        bits += 8 * number_of(member, DW_AT_byte_size) - number_of(member, DW_AT_bit_offset) -
                number_of(member, DW_AT_bit_size);
    return bits + number_of(member, DW_AT_data_bit_offset);
}

const xp_member *xp_members_of(xp_probed_file *file, uint32_t id, size_t *count) {
    file->members.count = 0;
    if (file->btf) {
        xp_btf_add_members(file, id);
        return xp_listed_members(file, count);
    }
    Dwarf_Die die = file->types.items[id - 1], child;
    EACH_CHILD(&die, &child) {
        int tag = dwarf_tag(&child);
        // Static members and virtual bases have no fixed place.
        if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) ||
            flag_of(&child, DW_AT_declaration) || number_of(&child, DW_AT_virtuality))
            continue;
        *XP_APPEND(file->members) = (xp_member){
            .name = dwarf_diename(&child),
            .type = type_of(file, &child),
            .bit_offset = bit_offset_of(&child),
            .bit_size = number_of(&child, DW_AT_bit_size),
        };
    }
    return xp_listed_members(file, count);
}

static xp_member describe_parameter(xp_probed_file *file, Dwarf_Die *die, uint64_t entry) {
    xp_member parameter = {
        .name = name_of(die),
        .type = type_of(file, die),
        .is_result = flag_of(die, DW_AT_variable_parameter),
        .has_location = dwarf_hasattr(die, DW_AT_location),
    };
    Dwarf_Attribute attribute;
    Dwarf_Op *ops;
    size_t count;
    Dwarf_Sword constant;
    if (dwarf_formsdata(dwarf_attr(die, DW_AT_const_value, &attribute), &constant) == 0) {
        parameter.ops[0] = (xp_location_op){DW_OP_consts, constant};
        parameter.ops[1] = (xp_location_op){DW_OP_stack_value, 0};
        parameter.op_count = 2;
    } else if (dwarf_getlocation_addr(dwarf_attr(die, DW_AT_location, &attribute), entry, &ops,
                                      &count, 1) == 1 &&
               count <= XP_LENGTH(parameter.ops)) {
        for (size_t i = 0; i < count; i++)
            parameter.ops[i] = (xp_location_op){ops[i].atom, (int64_t)ops[i].number};
        parameter.op_count = count;
    }
    return parameter;
}

static void add_parameters(xp_probed_file *file, Dwarf_Die *scope, uint64_t entry) {
    Dwarf_Die child;
    EACH_CHILD(scope, &child) {
        if (dwarf_tag(&child) == DW_TAG_formal_parameter)
            *XP_APPEND(file->members) = describe_parameter(file, &child, entry);
        else if (dwarf_tag(&child) == DW_TAG_GNU_formal_parameter_pack)
            add_parameters(file, &child, entry);
    }
}

static bool find_function(xp_dwarf *dwarf, uint64_t address, Dwarf_Die *function) {
    Dwarf_Die unit, split;
    for (Dwarf_CU *at = NULL;
         dwarf_get_units(xp_dwarf_handle(dwarf), at, &at, NULL, NULL, &unit, &split) == 0;) {
        if (!unit.addr || dwarf_haspc(&unit, address) != 1)
            continue;
        XP_CLEANUP(xp_scope_deinit) xp_scope scope = {.die = split.addr ? split : unit};
        xp_scope *outermost;
        if (xp_scope_chain(&scope, address, &outermost, 1)) {
            *function = outermost->die;
            return true;
        }
    }
    return false;
}

const xp_member *xp_parameters_at(xp_probed_file *file, uint64_t offset, xp_signature *signature,
                                  size_t *count) {
    xp_dwarf *dwarf = xp_object_dwarf(file->object);
    uint64_t entry = xp_segments_address(&file->object->segments, offset);
    Dwarf_Die function, unit;
    if (!dwarf || !find_function(dwarf, entry, &function))
        return NULL;
    *signature = (xp_signature){
        .result = type_of(file, &function),
        .is_rust = dwarf_srclang(dwarf_diecu(&function, &unit, NULL, NULL)) == DW_LANG_Rust,
        .is_external = flag_of(&function, DW_AT_external),
        .is_irregular = number_of(&function, DW_AT_calling_convention) == DW_CC_nocall,
    };
    file->members.count = 0;
    add_parameters(file, &function, entry);
    return xp_listed_members(file, count);
}
