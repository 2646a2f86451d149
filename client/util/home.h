// Finds the files that were installed with the library, wherever the tree has been moved to.
#ifndef CLIENT_UTIL_HOME_H
#define CLIENT_UTIL_HOME_H

// The path of `relative`, such as "bin/optfleet", as a new string, or null. It is looked for under
// $OPTFLEET_HOME, beside this code, beside the `optfleet` in $PATH, and under the install prefix.
char *home_find(const char *relative);

#endif
