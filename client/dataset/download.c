#include "client/dataset/download.h"

#include "common/os/file.h"

// Its checking macros would hide the functions that are looked up below.
#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { CONNECT_SECONDS = 30, STALL_SECONDS = 60, MOST_REDIRECTS = 10 };
#define MOST_BYTES ((uint64_t)16 << 30)

#define FUNCTIONS(X) X(init) X(setopt) X(perform) X(getinfo) X(cleanup) X(strerror)
#define MEMBER(name) __typeof__(curl_easy_##name) *(name);
#define SYMBOL(name) "curl_easy_" #name,

typedef struct {
    FUNCTIONS(MEMBER)
} libcurl_t;

typedef struct {
    libcurl_t curl;
    install_job_t *job;
    int fd;
    uint64_t offset; // of the first byte that was asked for
    uint64_t size;
    int write_error;
    bool interrupted;
    long http_status;
    char reason[CURL_ERROR_SIZE];
} transfer_t;

static size_t on_data(char *data, size_t size, size_t count, void *opaque) {
    transfer_t *transfer = opaque;
    transfer->size += size * count;
    errno = EFBIG;
    if (transfer->size > MOST_BYTES ||
        !file_write_all(transfer->fd, (slice_t){data, size * count})) {
        transfer->write_error = errno;
        return 0;
    }
    return size * count;
}

static int on_progress(void *opaque, curl_off_t total, curl_off_t done, curl_off_t total_sent,
                       curl_off_t sent) {
    (void)total_sent;
    (void)sent;
    transfer_t *transfer = opaque;
    if (done > 0) {
        job_show(transfer->job, "downloaded", transfer->size,
                 total > 0 ? transfer->offset + (uint64_t)total : 0);
    }
    transfer->interrupted = transfer->interrupted || job_check(transfer->job) != OPTFLEET_OK;
    return transfer->interrupted;
}

static CURLcode perform(transfer_t *transfer, const char *url) {
    const libcurl_t *curl = &transfer->curl;
    CURL *handle = memory_check(curl->init());
    transfer->size = transfer->offset = (uint64_t)lseek(transfer->fd, 0, SEEK_END);
    transfer->reason[0] = '\0';
    curl->setopt(handle, CURLOPT_URL, url);
    curl->setopt(handle, CURLOPT_USERAGENT, "optfleet/" OPTFLEET_VERSION);
    curl->setopt(handle, CURLOPT_NOSIGNAL, 1L);
    curl->setopt(handle, CURLOPT_FAILONERROR, 1L);
    curl->setopt(handle, CURLOPT_FOLLOWLOCATION, 1L);
    curl->setopt(handle, CURLOPT_MAXREDIRS, (long)MOST_REDIRECTS);
    curl->setopt(handle, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    curl->setopt(handle, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl->setopt(handle, CURLOPT_LOW_SPEED_TIME, (long)STALL_SECONDS);
    curl->setopt(handle, CURLOPT_RESUME_FROM_LARGE, (curl_off_t)transfer->offset);
    curl->setopt(handle, CURLOPT_ERRORBUFFER, transfer->reason);
    curl->setopt(handle, CURLOPT_WRITEFUNCTION, on_data);
    curl->setopt(handle, CURLOPT_WRITEDATA, transfer);
    curl->setopt(handle, CURLOPT_NOPROGRESS, 0L);
    curl->setopt(handle, CURLOPT_XFERINFOFUNCTION, on_progress);
    curl->setopt(handle, CURLOPT_XFERINFODATA, transfer);
    CURLcode code = curl->perform(handle);
    curl->getinfo(handle, CURLINFO_RESPONSE_CODE, &transfer->http_status);
    curl->cleanup(handle);
    return code;
}

// Without any "user:password@", which must not reach a log.
static const char *shown_url(install_job_t *job, const char *url) {
    const char *scheme_end = strstr(url, "://");
    const char *host = scheme_end ? scheme_end + 3 : url;
    const char *at = memrchr(host, '@', strcspn(host, "/"));
    return at ? job_text(job, "%.*s%s", (int)(host - url), url, at + 1) : url;
}

static status_t judge(const transfer_t *transfer, CURLcode code, const char *url,
                      const char *path) {
    install_job_t *job = transfer->job;
    if (transfer->interrupted) {
        return OPTFLEET_INTERRUPTED;
    }
    if (transfer->write_error) {
        return err_set(job->err, OPTFLEET_SYSTEM,
                       "cannot write %s: %s; make room, or set OPTFLEET_DATA", path,
                       strerror(transfer->write_error));
    }
    if (code != CURLE_OK) {
        return err_set(job->err, OPTFLEET_UNAVAILABLE,
                       "cannot download %s: %s; try again, set OPTFLEET_MIRROR, or fetch it "
                       "elsewhere and run 'optfleet datasets install %s --from FILE'",
                       url, transfer->reason[0] ? transfer->reason : transfer->curl.strerror(code),
                       job->entry->name);
    }
    job_say(job, "downloaded %.1f MB (100%%)", (double)transfer->size / 1e6);
    return OPTFLEET_OK;
}

status_t download_file(install_job_t *job, const char *url, const char *path) {
    transfer_t transfer = {.job = job};
    TRY(job_load_library(job, (const char *const[]){"libcurl.so.4", "libcurl-gnutls.so.4", NULL},
                         "libcurl4, or use --from FILE",
                         (const char *const[]){FUNCTIONS(SYMBOL) NULL}, &transfer.curl));
    transfer.fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (transfer.fd < 0) {
        return err_set(job->err, OPTFLEET_SYSTEM, "cannot write %s: %s", path, strerror(errno));
    }
    job_say(job, "downloading %s", shown_url(job, url));
    CURLcode code = perform(&transfer, url);
    bool cannot_resume = code == CURLE_RANGE_ERROR || transfer.http_status == 416;
    if (transfer.offset > 0 && cannot_resume && ftruncate(transfer.fd, 0) == 0) {
        code = perform(&transfer, url);
    }
    close(transfer.fd);
    return judge(&transfer, code, shown_url(job, url), path);
}
