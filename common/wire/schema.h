// Tables that describe each message's fields. The encoder and the decoder both read them, so the
// two cannot disagree. Private to the codec.
#ifndef COMMON_WIRE_SCHEMA_H
#define COMMON_WIRE_SCHEMA_H

#include "common/wire/message.h"

typedef enum {
    TYPE_UINT,   // uint64_t
    TYPE_BOOL,   // bool
    TYPE_REAL,   // double; NaN travels as nil
    TYPE_TEXT,   // slice_t
    TYPE_BYTES,  // slice_t
    TYPE_DIGEST, // digest_t
    TYPE_ENUM,   // an enumeration, which travels as its name
    TYPE_VALUE,  // value_t
    TYPE_JSON,   // cJSON *
    TYPE_MAP,    // a struct; absent fields are left out, and unknown keys ignored
    TYPE_TUPLE,  // a struct as an array; missing elements are absent, and extra ones ignored
    TYPE_ARRAY,  // ARRAY_OF(element)
} type_kind_t;

typedef struct field field_t;

typedef struct type {
    type_kind_t kind;
    size_t bytes;               // of the C type
    uint64_t most;              // largest number, length or count; 0 for any
    const char *const *names;   // TYPE_ENUM
    const field_t *fields;      // TYPE_MAP and TYPE_TUPLE, ended by one without a type
    const struct type *element; // TYPE_ARRAY
} type_t;

struct field {
    slice_t key;
    size_t offset;
    const type_t *type;
};

typedef ARRAY_OF(char) any_array_t;

extern const type_t SCHEMA_ITEM;
extern const type_t SCHEMA_RESULT;
extern const type_t SCHEMA_EPISODE;
extern const type_t SCHEMA_ROW;
extern const type_t SCHEMA_NOTE;
extern const type_t SCHEMA_LISTING;
extern const type_t SCHEMA_FILE;

// The type of a whole message. That of MESSAGE_UNKNOWN has only the field "type".
type_t schema_of_message(message_type_t type);

#endif
