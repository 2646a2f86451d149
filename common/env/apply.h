// How `optfleet tune` and `optfleet cc` have the worker's executable run actions without a fleet:
//
//     optfleet-worker --apply [--expect KEY] [--strip] [--print key|advice] ACTION... <IN >OUT
//
// IN is bitcode. OUT is the bitcode after the actions, or the module's key, or its InlineAdvice.
// Unlike a fleet's worker it keeps debug info and optnone. The module is written and read again
// between actions, so one call gives what a call for each action would.
#ifndef COMMON_ENV_APPLY_H
#define COMMON_ENV_APPLY_H

#define APPLY_FLAG "--apply"

enum {
    APPLY_KEY_DIGITS = 16, // a key is a hash of the module's code and data, in hex
    APPLY_OTHER_KEY = 3,   // the exit status if the module's key is not the expected one
};

#endif
