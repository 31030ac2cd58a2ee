/* Reads a job: what to give the design, and for how long to run it. job.txt is an example. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "text.h"

#define SPACES " \t\r\n"
#define COUNT_LIMIT ((uint64_t)1 << 46) /* the kernel counts ticks and padding in 48 bits */

static const char *file_name;
static long line_number;

static void refuse(const char *word, const char *fault) {
    fail("%s, line %ld: '%s' %s.", file_name, line_number, word, fault);
}

static char *next_word(void) { return strtok(NULL, SPACES); }

static char *needed_word(const char *after) {
    char *word = next_word();
    if (!word)
        refuse(after, "must be followed by more");
    return word;
}

static uint64_t parse_count(const char *word) {
    char *end;
    uint64_t count = strtoull(word, &end, 10);
    if (*end || end == word || count >= COUNT_LIMIT)
        refuse(word, "is not a whole number below 2^46");
    return count;
}

static Stream *find_stream(const char *name, bool input) {
    for (Stream *stream = streams; stream->name; stream++)
        if (strcmp(stream->name, name) == 0 && !stream->source == input && !stream->in_lmem)
            return stream;
    refuse(name, input ? "is not an input of this design" : "is not an output of this design");
    return NULL;
}

static Value *find_value(const char *name, bool memory) {
    for (Value *value = values; value->name; value++)
        if (strcmp(value->name, name) == 0 && value->role != RESULT
            && (value->role == MEMORY) == memory)
            return value;
    refuse(name, memory ? "is not a memory of this design" : "is not a scalar of this design");
    return NULL;
}

/* A sum of terms, each a count or a count times an autoloop: 100*pass + 64. */
static uint64_t read_ticks(void) {
    uint64_t ticks = 0;
    for (char *word = needed_word("ticks"); word; word = next_word()) {
        if (strcmp(word, "+") == 0)
            continue;
        char *name = strchr(word, '*');
        const Loop *loop = loops;
        if (name) {
            *name++ = 0;
            while (loop->name && strcmp(loop->name, name) != 0)
                loop++;
            if (!loop->name)
                refuse(name, "is not an autoloop of this design");
        }
        uint64_t count = parse_count(word), factor = name ? loop->length() : 1;
        if (count > (COUNT_LIMIT - ticks) / factor)
            refuse(word, "makes more than 2^46 ticks");
        ticks += count * factor;
    }
    return ticks;
}

static void parse(const char *word, Field format, uint64_t *words) {
    const char *fault = parse_number(word, format, words);
    if (fault)
        refuse(word, fault);
}

/* The buffer doubles whenever the count reaches a power of two. */
static unsigned char *new_token(Stream *stream) {
    uint64_t count = stream->count++;
    if ((count & (count - 1)) == 0)
        stream->data = resized(stream->data, (count ? 2 * count : 1) * stream->bytes);
    return memset(stream->data + count * stream->bytes, 0, stream->bytes);
}

static void read_tokens(Stream *stream, uint64_t repeats) {
    uint64_t first = stream->count, words[MAX_WORDS];
    unsigned char *token = NULL;
    size_t index = 0;
    for (char *word; (word = next_word()); index = (index + 1) % stream->field_count) {
        Field field = stream->fields[index];
        parse(word, field, words);
        token = index == 0 ? new_token(stream) : token;
        memcpy(token + field.start, words, (field.width + 7) / 8);
    }
    if (index != 0)
        refuse(stream->name, "needs a number for every field of each token");
    for (uint64_t more = (repeats - 1) * (stream->count - first); more > 0; more--, first++) {
        token = new_token(stream);
        memcpy(token, stream->data + first * stream->bytes, stream->bytes);
    }
}

static void read_entries(Value *value) {
    uint64_t words[MAX_WORDS];
    for (char *word; (word = next_word()); value->filled++) {
        if (value->filled == value->depth)
            refuse(value->name, "has been given more numbers than it holds");
        parse(word, value->format, words);
        if (value->role == OFFSET && (words[0] < value->least || words[0] > value->most))
            refuse(word, "is outside the bounds of this offset");
        for (int w = 0; w * 64 < value->format.width; w++)
            value->words[w * value->depth + value->filled] = words[w];
    }
}

/* Whether it ends one run of the job. */
static bool read_line(char *line, uint64_t *ticks) {
    line[strcspn(line, "#")] = 0;
    char *command = strtok(line, SPACES);
    if (!command || strcmp(command, "next") == 0)
        return command;
    if (strcmp(command, "ticks") == 0) {
        *ticks = read_ticks();
    } else if (strcmp(command, "scalar") == 0 || strcmp(command, "memory") == 0) {
        read_entries(find_value(needed_word(command), strcmp(command, "memory") == 0));
    } else if (strcmp(command, "input") == 0) {
        read_tokens(find_stream(needed_word(command), true), 1);
    } else if (strcmp(command, "repeat") == 0) {
        uint64_t repeats = parse_count(needed_word(command));
        if (repeats == 0 || strcmp(needed_word(command), "input") != 0)
            refuse(command, "takes a count of at least 1, and then an input line");
        read_tokens(find_stream(needed_word("input"), true), repeats);
    } else if (strcmp(command, "room") == 0) {
        Stream *stream = find_stream(needed_word(command), false);
        stream->room = parse_count(needed_word(stream->name));
    } else {
        refuse(command, "is none of ticks, scalar, memory, input, repeat, room and next");
    }
    return false;
}

static void check_scalars(void) {
    for (Value *value = values; value->name; value++)
        if ((value->role == SCALAR || value->role == OFFSET) && !value->filled)
            fail("%s gives no value for '%s'. Add a line: scalar %s NUMBER", file_name, value->name,
                 value->name);
}

void read_job(const char *path, void (*run)(uint64_t ticks)) {
    FILE *file = fopen(file_name = path, "r");
    if (!file)
        fail("Cannot read %s: %s.", path, strerror(errno));
    uint64_t ticks = NO_TICKS;
    char *line = NULL;
    for (size_t size = 0; getline(&line, &size, file) >= 0;) {
        bool marked = ++line_number == 1 && strncmp(line, "\xef\xbb\xbf", 3) == 0;
        if (read_line(line + (marked ? 3 : 0), &ticks))
            check_scalars(), run(ticks);
    }
    free(line);
    fclose(file);
    check_scalars();
    run(ticks);
}
