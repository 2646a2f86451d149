#include "worker/identity/identity.h"

#include "worker/identity/pool.h"
#include "worker/identity/probe.h"
#include "worker/identity/stream.h"

#include <llvm-c/DebugInfo.h>

enum { USUAL_POOL = 200, INSTRUCTIONS_PER_ENTRY = 16 };

static void add_part(pool_t *pool, const part_t *part) {
    buffer_append(&pool->stream, &part->digest, sizeof part->digest);
    for (size_t i = 0; i < part->count; i++) {
        pool_mention(pool, part->outside[i]);
    }
    pool->unhashable |= part->unhashable;
}

static void add_parts(pool_t *pool, const change_scan_t *scan) {
    const scanned_list_t *bodies = &scan->bodies;
    const part_t **in_order = memory_new(bodies->count + 1, sizeof(void *));
    for (size_t i = 0; i < bodies->count; i++) {
        in_order[bodies->at[i].position] = bodies->at[i].part;
    }
    stream_number(&pool->stream, bodies->count);
    add_part(pool, scan->rest.part);
    for (size_t i = 0; i < bodies->count; i++) {
        add_part(pool, in_order[i]);
    }
    free((void *)in_order);
}

// The skeleton has their content, but not which of their nodes the instructions share.
static void add_named_metadata(pool_t *pool, LLVMModuleRef module) {
    for (LLVMNamedMDNodeRef at = LLVMGetFirstNamedMetadata(module); at;
         at = LLVMGetNextNamedMetadata(at)) {
        slice_t name = {0};
        name.data = LLVMGetNamedMetadataName(at, &name.size);
        unsigned count = LLVMGetNamedMetadataNumOperands(module, name.data);
        LLVMValueRef *operands = memory_new(count + 1, sizeof(void *));
        LLVMGetNamedMetadataOperands(module, name.data, operands);
        pool->unhashable |= strlen(name.data) != name.size;
        stream_number(&pool->stream, count);
        for (unsigned i = 0; i < count; i++) {
            LLVMMetadataRef node = LLVMValueAsMetadata(operands[i]);
            pool_mention(pool, word_of(WORD_METADATA, node));
            // On its way through the C API, such a node may have lost what it was (see pool.c).
            pool->unhashable |= LLVMGetMetadataKind(node) != LLVMMDTupleMetadataKind ||
                                LLVMGetMDNodeNumOperands(operands[i]) == 0;
        }
        free((void *)operands);
    }
}

bool identity_find(identity_t *identity, LLVMModuleRef module, const change_scan_t *scan,
                   digest_t *id) {
    if (!TAPE_KNOWS_THIS_LLVM || scan->totals.unhashable) {
        return false;
    }
    if (!identity->printed) {
        identity->printed = table_new(TABLE_UNLIMITED, free);
    }
    pool_t pool = {LLVMGetModuleContext(module), identity->printed};
    numbering_reserve(&pool.numbering,
                      USUAL_POOL + scan->totals.instructions / INSTRUCTIONS_PER_ENTRY);
    stream_number(&pool.stream, 0); // which no bitcode starts with
    add_parts(&pool, scan);
    add_named_metadata(&pool, module);
    pool_spell_out(&pool);
    identity->global_metadata |= pool.global_metadata;
    bool found = !pool.unhashable;
    if (found && identity->headers != scan->headers) {
        identity->skeleton = probe_skeleton(module, &identity->probes);
        identity->headers = scan->headers;
        identity->skeletons++;
    }
    if (found) {
        buffer_append(&pool.stream, &identity->skeleton, sizeof identity->skeleton);
        *id = digest_of(buffer_slice(&pool.stream));
    }
    pool_release(&pool);
    return found;
}
