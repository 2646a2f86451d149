#include "worker/identity/part.h"

#include "worker/identity/stream.h"
#include "worker/ir/numbering.h"

enum { USUAL_OUTSIDE = 24 };

part_t *part_of(tape_t *tape) {
    numbering_t numbering = {0};
    numbering_reserve(&numbering, tape->locals + tape->locals / 8 + USUAL_OUTSIDE);
    char *stream = memory_check(malloc(tape->count * STREAM_NUMBER_BYTES + 1));
    char *end = stream;
    word_t *words = tape->words;
    int32_t locals = 0;
    int32_t outside = 0;
    for (size_t i = 0, count = tape->count; i < count; i++) {
        word_t word = words[i];
        word_kind_t kind = word_kind(word);
        if (kind == WORD_NUMBER) {
            end = stream_put(end, word >> WORD_KIND_BITS << 1);
        } else if (kind == WORD_LOCAL) {
            int32_t *number = numbering_at(&numbering, word_address(word));
            int32_t known = locals;
            *number = *number == UNNUMBERED ? locals++ : *number;
            // Counted backwards, which keeps most of them to a byte. A new one is 0.
            end = stream_put(end, (uint64_t)(known - *number) << 2 | 1);
        } else if (kind != WORD_NOTE) {
            int32_t *number = numbering_at(&numbering, word_address(word));
            if (*number == UNNUMBERED) {
                words[outside] = word;
                *number = outside++;
            }
            end = stream_put(end, (uint64_t)*number << 2 | 3);
        }
    }
    part_t *part = memory_check(malloc(sizeof *part + (size_t)outside * sizeof(word_t)));
    // The C API takes a constant that it does not know for an instruction, which nothing defines.
    *part = (part_t){digest_of((slice_t){stream, (size_t)(end - stream)}),
                     (size_t)locals != tape->locals, (size_t)outside};
    memcpy(part->outside, words, part->count * sizeof(word_t));
    free(stream);
    numbering_release(&numbering);
    return part;
}
