#include "broker/command.h"

#include "broker/server.h"
#include "common/os/diag.h"
#include "common/os/flags.h"
#include "common/os/host.h"
#include "common/os/signals.h"

#include <stdio.h>
#include <unistd.h>

enum { DEFAULT_CACHE_MB = 512, DIRECTORY_MB = 128, BLOBS_MB = 128 };

static int serve(const char *endpoint, bool insecure, bool logging, uint64_t cache_mb) {
    server_t *server = NULL;
    err_t err;
    if (server_open(endpoint, insecure, &server, &err) != OPTFLEET_OK) {
        diag("broker", "%s", err.message);
        return EXIT_FAILURE;
    }
    printf("%s\n", server_endpoint(server));
    (void)fflush(stdout);

    char host[HOST_NAME_SIZE];
    host_name(host);
    broker_t *broker = broker_new(&(broker_options_t){
        .logging = logging,
        .cache_bytes = cache_mb * MIB,
        .directory_bytes = DIRECTORY_MB * MIB,
        .blob_bytes = BLOBS_MB * MIB,
        .pid = (uint64_t)getpid(),
        .host = host,
    });
    server_run(server, broker);
    server_close(&server);
    broker_destroy(&broker);
    return EXIT_SUCCESS;
}

int broker_command(int argc, char **argv) {
    const char *endpoint = "tcp://127.0.0.1:7455";
    uint64_t cache_mb = DEFAULT_CACHE_MB;
    uint64_t parent = 0;
    bool logging = false;
    bool insecure = false;
    const flag_t flags[] = {
        {"bind", 0, FLAG_TEXT, &endpoint, "ENDPOINT",
         .help = "default: tcp://127.0.0.1:7455; port 0 picks a free one"},
        {"logging", 0, FLAG_SWITCH, &logging, .help = "have clients send every step to a logger"},
        {"cache-mb", 0, FLAG_NUMBER, &cache_mb, "N",
         "for known results (default: 512; 0: no step is reused)", .most = 1 << 24},
        {"insecure", 0, FLAG_SWITCH, &insecure,
         .help = "allow an address that other hosts can reach"},
        {"parent", 0, FLAG_NUMBER, &parent, .most = INT32_MAX},
        {0},
    };
    const usage_t usage = {
        .command = "optfleet broker",
        .about = "Spreads clients' requests over workers, and answers known ones from its cache.\n"
                 "Prints its endpoint once it listens. Workers and a logger may join at any time.",
        .examples = "  optfleet broker --bind ipc:///tmp/fleet --logging\n"
                    "  optfleet broker --bind tcp://10.0.0.5:7455 --insecure\n",
        .groups = {flags},
    };
    int exit_status = EXIT_SUCCESS;
    if (!flags_parse(&usage, argc, argv, NULL, &exit_status)) {
        return exit_status;
    }
    signals_become_daemon((pid_t)parent);
    return serve(endpoint, insecure, logging, cache_mb);
}
