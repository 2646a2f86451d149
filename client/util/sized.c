#include "client/util/sized.h"

#include <string.h>

status_t sized_copy(void *own, size_t own_size, const void *given, err_t *err) {
    memset(own, 0, own_size);
    if (!given) {
        return OPTFLEET_OK;
    }
    size_t size = *(const size_t *)given;
    if (size < sizeof size) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT, "set the struct's 'size' to its sizeof");
    }
    for (size_t at = own_size; at < size; at++) {
        if (((const char *)given)[at] != 0) {
            return err_set(err, OPTFLEET_BAD_ARGUMENT,
                           "an option is newer than liboptfleet %s; upgrade the library",
                           OPTFLEET_VERSION);
        }
    }
    memcpy(own, given, size < own_size ? size : own_size);
    return OPTFLEET_OK;
}
