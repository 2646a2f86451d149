#include "cli/log/export.h"

#include "common/os/file.h"
#include "common/os/signals.h"

#include <errno.h>

status_t export_drain(export_t *export, err_t *err) {
    slice_t out = buffer_slice(&export->out);
    export->out.size = 0;
    if (signals_stop_count() > 0) {
        return err_set(err, OPTFLEET_INTERRUPTED, "interrupted");
    }
    TRY(reader_check(export->session.reader, err));
    return file_write_all(export->fd, out)
               ? OPTFLEET_OK
               : err_set(err, OPTFLEET_SYSTEM, "cannot write the export: %s", strerror(errno));
}
