/* Jobs and results as text. */
#ifndef TEXT_H
#define TEXT_H

#include "design.h"

#define MAX_WORDS 64 /* in one number */
#define NO_TICKS UINT64_MAX

/* Prints the message and exits with status 2. */
void fail(const char *format, ...);
void *resized(void *block, size_t bytes);

/* A number or a 0x pattern to bits, the lowest word first. Gives NULL, or what is wrong. */
const char *parse_number(const char *text, Field format, uint64_t words[MAX_WORDS]);
void print_number(const uint64_t *words, Field format, bool as_bits);

/* Fills in the design's tables, and calls `run` with the ticks, for each run of the job. */
void read_job(const char *path, void (*run)(uint64_t ticks));

#endif
