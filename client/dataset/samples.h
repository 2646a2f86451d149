// Inputs for real programs: text, sound and a picture with enough structure to be worth
// compressing. Integer arithmetic and a fixed seed make them the same on every host.
#ifndef CLIENT_DATASET_SAMPLES_H
#define CLIENT_DATASET_SAMPLES_H

#include "common/base/error.h"

// Writes text.txt (512 KiB), sound.pcm (30 s of 16-bit samples at 8 kHz) and picture.ppm
// (1024x768).
status_t samples_write(const char *folder, err_t *err);

#endif
