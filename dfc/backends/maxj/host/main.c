/*
 * Runs one job on the card and prints the results: host [--bits] JOB
 *
 * The card must be told beforehand how many ticks to run and how many tokens each stream moves.
 * The host guesses, the kernels pad, and if a guess proves too small the job is run again.
 */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "text.h"

#define ALIGNMENT 16  /* bytes: the card moves whole multiples of this */
#define BURST 384     /* the same for LMem */
#define TIMEOUT_TICKS 4096 /* for each input token, after which a run is taken to be endless */

static bool as_bits;
static uint64_t runs;

void fail(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    exit(2);
}

void *resized(void *block, size_t bytes) {
    block = realloc(block, bytes);
    if (!block)
        fail("There is no memory for a stream of %zu bytes. Split the job.", bytes);
    return block;
}

static uint64_t larger(uint64_t a, uint64_t b) { return a > b ? a : b; }

static void make_room(Stream *stream) {
    stream->room = larger(larger(stream->room, stream->count), 1);
    while (stream->room * stream->bytes % (stream->in_lmem ? BURST : ALIGNMENT))
        stream->room++;
    /* Runs write LMem's two halves in turn, so that one can be repeated. */
    if (stream->in_lmem)
        stream->address = (runs + !stream->source) % 2 * stream->room * stream->bytes;
    if (stream->in_lmem || (stream->source && stream->sink))
        return;
    size_t kept = stream->source ? 0 : stream->count * stream->bytes;
    stream->data = resized(stream->data, stream->room * stream->bytes);
    memset(stream->data + kept, 0, stream->room * stream->bytes - kept);
}

/* Enough ticks after the run for every stream to fill its room, and one for the counts. */
static uint64_t padding(const Kernel *kernel) {
    uint64_t ticks = 1;
    for (Stream *stream = streams; stream->name; stream++) {
        uint64_t moved = stream->steady ? kernel->ticks : 0;
        if ((stream->source == kernel || stream->sink == kernel) && stream->room > moved)
            ticks = larger(ticks, stream->room - moved);
    }
    return ticks;
}

/* Whether every kernel came to its end, and every stream had room for its tokens. */
static bool attempt(uint64_t ticks, uint64_t guess) {
    for (Stream *stream = streams; stream->name; stream++)
        make_room(stream);
    for (Kernel *kernel = kernels; kernel->name; kernel++) {
        kernel->ticks = kernel->tick_limited && ticks != NO_TICKS ? ticks : guess;
        kernel->padding = padding(kernel);
    }
    run_card();
    bool whole = true;
    for (Kernel *kernel = kernels; kernel->name; kernel++)
        whole &= (kernel->tick_limited && ticks != NO_TICKS) || kernel->ran < guess;
    for (Stream *stream = streams; stream->name; stream++)
        whole &= stream->count <= stream->room;
    return whole;
}

static void run(uint64_t ticks) {
    uint64_t tokens = 0;
    for (Stream *stream = streams; stream->name; stream++)
        tokens = larger(tokens, stream->count);
    for (Stream *stream = streams; stream->name; stream++)
        if (stream->in_lmem && ticks == NO_TICKS)
            fail("A design that uses LMem needs to know its ticks. Give the job a line: ticks N");
        else if (stream->in_lmem)
            stream->room = ticks;
        else if (stream->source && !stream->room)
            stream->room = tokens;
    uint64_t work = larger(tokens, ticks == NO_TICKS ? 0 : ticks);
    for (uint64_t guess = work + 1; !attempt(ticks, guess); guess *= 4)
        if (guess / TIMEOUT_TICKS > work + TIMEOUT_TICKS)
            fail("The run has not ended after %" PRIu64 " ticks. Give the job a line: ticks N", guess);
    if (ticks != NO_TICKS && kernels[0].ran < ticks)
        fail("Too few input tokens: the run was to last %" PRIu64 " ticks, but on tick %" PRIu64
             " an enabled input had none left.", ticks, kernels[0].ran);
}

static void print_tokens(const Stream *stream) {
    for (uint64_t token = 0; token < stream->count; token++) {
        printf("output %s", stream->name);
        for (size_t i = 0; i < stream->field_count; i++) {
            Field field = stream->fields[i];
            uint64_t words[MAX_WORDS];
            words[(field.width - 1) / 64] = 0;
            memcpy(words, stream->data + token * stream->bytes + field.start, (field.width + 7) / 8);
            print_number(words, field, as_bits);
        }
        putchar('\n');
    }
}

static void print_results(void) {
    printf("ticks %" PRIu64 "\n", kernels[0].ran);
    for (const Loop *loop = loops; loop->name; loop++)
        printf("autoloop %s %d\n", loop->name, loop->length());
    for (Value *value = values; value->name; value++) {
        if (value->role == RESULT) {
            printf("scalar %s", value->name);
            print_number(value->words, value->format, as_bits);
            putchar('\n');
        }
    }
    for (Stream *stream = streams; stream->name; stream++)
        if (!stream->sink && !stream->in_lmem)
            print_tokens(stream);
}

static void run_and_print(uint64_t ticks) {
    if (runs == 0)
        open_card();
    run(ticks);
    print_results();
    runs++;
    for (Stream *stream = streams; stream->name; stream++)
        stream->count = stream->room = 0;
}

int main(int count, char **arguments) {
    as_bits = count > 1 && strcmp(arguments[1], "--bits") == 0;
    if (count != 2 + as_bits)
        fail("Usage: %s [--bits] JOB", arguments[0]);
    read_job(arguments[count - 1], run_and_print);
    close_card();
    return 0;
}
