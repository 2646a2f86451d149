// The public view of an observation's entries and arrays.
#include "common/env/arrays.h"
#include "common/env/entries.h"

#include <optfleet/observation.h>

const char *optfleet_space_entry(const char *space, size_t index) {
    query_t query;
    bool known = query_parse(slice_of(space), &query, NULL) == OPTFLEET_OK;
    return known && index < entries_count(query.space) ? entries_name(query.space, index) : NULL;
}

optfleet_array_t optfleet_value_array(const optfleet_value_t *value, const char *name) {
    array_t array = arrays_find((slice_t){value->data, value->bytes}, name);
    return (optfleet_array_t){array.data.data, array.data.size, array.element_bytes};
}

int64_t optfleet_array_number(optfleet_array_t array, size_t index) {
    return array_number((array_t){{0}, array.element_bytes, {array.data, array.bytes}}, index);
}
