/* The design's ports, as the rest of the host sees them. design.c fills these tables in. */
#ifndef DESIGN_H
#define DESIGN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum { FLOAT, SIGNED, UNSIGNED } Kind;

typedef struct {
    Kind kind;
    int width;
    int fraction; /* for a float, the mantissa's bits, with the hidden one */
    size_t start; /* the byte at which it starts within a token */
} Field;

typedef struct {
    const char *name;
    bool tick_limited; /* by the job's ticks; other kernels go on until their inputs end */
    uint64_t ticks, padding, ran;
} Kernel;

/* From or to the host, or LMem, where that end is NULL. */
typedef struct {
    const char *name;
    Kernel *source, *sink;
    bool steady; /* enabled on every tick at both ends */
    bool in_lmem;
    uint64_t address; /* in LMem */
    size_t bytes, field_count;
    const Field *fields;
    uint64_t count; /* of real tokens */
    uint64_t room;  /* tokens moved, with the padding */
    unsigned char *data;
} Stream;

typedef enum { SCALAR, OFFSET, MEMORY, RESULT } Role;

/* Word w of entry i is words[w * depth + i]. */
typedef struct {
    const char *name;
    Role role;
    Field format;
    size_t depth;
    uint64_t *words;
    uint64_t least, most; /* of an offset */
    size_t filled;        /* how many entries the job has set */
} Value;

typedef struct {
    const char *name;
    int (*length)(void); /* as MaxCompiler chose it */
} Loop;

/* Each table ends with an entry that has no name. */
extern Kernel kernels[];
extern Stream streams[];
extern Value values[];
extern const Loop loops[];

void open_card(void);
void run_card(void);
void close_card(void);

#endif
