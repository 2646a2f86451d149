// The programs of a named dataset: which there are, and what each is made of.
#ifndef CLIENT_DATASET_MEMBER_H
#define CLIENT_DATASET_MEMBER_H

#include "client/dataset/catalog.h"
#include "client/program/plan.h"

// Adds their URIs, sorted. `folder` is the dataset's.
status_t member_list(const entry_t *entry, const char *folder, interrupt_t interrupt, argv_t *uris,
                     err_t *err);

// `member` is what follows "DATASET/" in the URI. A published dataset is installed if need be.
status_t member_plan(const entry_t *entry, const char *member, plan_t *plan, err_t *err);

#endif
