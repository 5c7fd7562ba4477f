/* Text from users' files, on its way to a terminal or into a result. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

bool rap_is_utf8(const char *text);

/* Returns the bytes in the first character of `text`, which is not empty. `*printable` is false for
 * what could drive a terminal or reorder a line: C0 and C1 controls, bidirectional controls, line
 * separators, and a byte that is not UTF-8. */
size_t rap_next_character(const char *text, bool *printable);

/* Replaces each character that is not printable by `substitute`, in place. */
void rap_make_printable(char *text, char substitute);
