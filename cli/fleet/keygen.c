#include "cli/commands.h"
#include "common/os/diag.h"
#include "common/os/file.h"
#include "common/os/flags.h"
#include "common/wire/keys.h"

#include <stdio.h>
#include <unistd.h>

typedef struct {
    const char *folder;
    argv_t peers;
    argv_t revoked;
    char *path; // of the broker's file
    cJSON *contents;
    keys_t keys;
} keyring_t;

static status_t check_names(const argv_t *names, err_t *err) {
    static const char ALLOWED[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_@";
    for (size_t i = 0; i < names->count; i++) {
        const char *name = names->words[i];
        if (!*name || name[strspn(name, ALLOWED)] || strcasecmp(name, "broker") == 0) {
            return err_set(
                err, OPTFLEET_BAD_ARGUMENT,
                "'%s' cannot name a peer; use letters, digits and .-_@, and not 'broker'", name);
        }
    }
    return OPTFLEET_OK;
}

static status_t open_keyring(keyring_t *ring, err_t *err) {
    status_t status = keys_read_file(ring->path, &ring->contents, err);
    if (status == OPTFLEET_NOT_FOUND && ring->revoked.count == 0) {
        TRY(keys_generate(NULL, &ring->keys, err));
        ring->contents = memory_check(cJSON_CreateObject());
        keys_to_json(&ring->keys, ring->contents);
        cJSON_AddObjectToObject(ring->contents, "allow");
        TRY(keys_write_file(ring->path, ring->contents, err));
        puts(ring->path);
        return OPTFLEET_OK;
    }
    TRY(status);
    if (!cJSON_IsObject(cJSON_GetObjectItem(ring->contents, "allow"))) {
        return err_set(err, OPTFLEET_FAILED, "%s has no allow-list; choose another folder",
                       ring->path);
    }
    return keys_from_json(ring->contents, ring->path, &ring->keys, err);
}

static status_t revoke_peer(keyring_t *ring, const char *name, err_t *err) {
    cJSON *allowed = cJSON_GetObjectItem(ring->contents, "allow");
    if (!cJSON_GetObjectItemCaseSensitive(allowed, name)) {
        return err_set(err, OPTFLEET_NOT_FOUND, "%s lists no peer '%s'", ring->path, name);
    }
    cJSON_DeleteItemFromObjectCaseSensitive(allowed, name);
    return keys_write_file(ring->path, ring->contents, err);
}

// Whether the file holds a key that was made for this broker, and so has been revoked.
static bool is_revoked_key(const keyring_t *ring, const char *path) {
    cJSON *json = NULL;
    keys_t keys;
    bool is_ours = keys_read_file(path, &json, NULL) == OPTFLEET_OK &&
                   keys_from_json(json, path, &keys, NULL) == OPTFLEET_OK &&
                   strcmp(keys.broker_key, ring->keys.public_key) == 0;
    cJSON_Delete(json);
    return is_ours;
}

static status_t spare_file(const keyring_t *ring, const char *path, err_t *err) {
    return !file_has_content(path) || is_revoked_key(ring, path)
               ? OPTFLEET_OK
               : err_set(err, OPTFLEET_BAD_ARGUMENT,
                         "%s is no key of the broker in that folder, and is never replaced; choose "
                         "another folder or --peer",
                         path);
}

// A peer that is listed keeps its key, so that a deployment script may run twice.
static status_t add_peer(keyring_t *ring, const char *name, const char *path, err_t *err) {
    cJSON *allowed = cJSON_GetObjectItem(ring->contents, "allow");
    if (cJSON_GetObjectItemCaseSensitive(allowed, name)) {
        diag("keygen", "'%s' keeps the key that it has; --revoke it to make another", name);
        return OPTFLEET_OK;
    }
    TRY(spare_file(ring, path, err));
    keys_t keys;
    TRY(keys_generate(&ring->keys, &keys, err));
    cJSON *json = memory_check(cJSON_CreateObject());
    keys_to_json(&keys, json);
    status_t status = keys_write_file(path, json, err);
    cJSON_Delete(json);
    TRY(status);
    cJSON_AddStringToObject(allowed, name, keys.public_key);
    TRY(keys_write_file(ring->path, ring->contents, err));
    puts(path);
    return OPTFLEET_OK;
}

static status_t update(keyring_t *ring, err_t *err) {
    TRY(check_names(&ring->peers, err));
    TRY(open_keyring(ring, err));
    for (size_t i = 0; i < ring->revoked.count; i++) {
        TRY(revoke_peer(ring, ring->revoked.words[i], err));
    }
    for (size_t i = 0; i < ring->peers.count; i++) {
        SCOPED_TEXT path = text_format("%s/%s.key", ring->folder, ring->peers.words[i]);
        TRY(add_peer(ring, ring->peers.words[i], path, err));
    }
    return OPTFLEET_OK;
}

static int run(keyring_t *ring) {
    if (ring->peers.count + ring->revoked.count == 0) {
        argv_add(&ring->peers, "peer");
    }
    ring->path = text_format("%s/broker.key", ring->folder);
    err_t err;
    status_t status = update(ring, &err);
    free(ring->path);
    cJSON_Delete(ring->contents);
    if (status == OPTFLEET_OK) {
        return EXIT_SUCCESS;
    }
    diag("keygen", "%s", err.message);
    return status == OPTFLEET_BAD_ARGUMENT ? EXIT_MISUSE : EXIT_FAILURE;
}

int keygen_command(int argc, char **argv) {
    keyring_t ring = {0};
    const flag_t flags[] = {
        {"peer", 0, FLAG_WORDS, &ring.peers, "NAME",
         .help = "write NAME.key and allow it; may be repeated (default: peer)"},
        {"revoke", 0, FLAG_WORDS, &ring.revoked, "NAME", .help = "take NAME off the allow-list"},
        {0},
    };
    const usage_t usage = {
        .command = "optfleet keygen",
        .operands = "FOLDER",
        .about = "Makes broker.key, which holds the allow-list, and keys for clients, workers and\n"
                 "loggers. Keys that are there are kept. Prints the files that it made.",
        .examples = "  optfleet keygen keys\n"
                    "  optfleet keygen keys --peer laptop --revoke peer\n",
        .groups = {flags},
    };
    SCOPED_ARGV operands = {0};
    int exit_status = EXIT_SUCCESS;
    if (flags_parse(&usage, argc, argv, &operands, &exit_status)) {
        ring.folder = operands.count == 1 ? operands.words[0] : "";
        exit_status =
            *ring.folder ? run(&ring) : flags_misuse(&usage, "name one folder for the keys");
    }
    argv_release(&ring.peers);
    argv_release(&ring.revoked);
    return exit_status;
}
