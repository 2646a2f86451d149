#include "client/util/home.h"

#include "common/os/file.h"
#include "common/os/process.h"

#include <unistd.h>

static char *folder_of_command(void) {
    char *command = process_find_in_path("optfleet");
    char *real = command ? realpath(command, NULL) : NULL;
    char *folder = real ? file_folder_of(real) : NULL;
    free(real);
    free(command);
    return folder;
}

char *home_find(const char *relative) {
    SCOPED_TEXT own = process_own_folder();
    SCOPED_TEXT command = folder_of_command();
    const char *const places[][2] = {
        {getenv("OPTFLEET_HOME"), "."}, {own, ".."}, {own, "."}, {command, ".."},
        {OPTFLEET_PREFIX, "."},
    };
    char *found = NULL;
    for (size_t i = 0; i < COUNT_OF(places) && !found; i++) {
        if (places[i][0]) {
            char *path = text_format("%s/%s/%s", places[i][0], places[i][1], relative);
            found = realpath(path, NULL);
            free(path);
        }
    }
    return found;
}
