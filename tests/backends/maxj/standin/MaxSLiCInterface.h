/* Stands in for SLiC. The card is Server.java, at the ends of two pipes that the test passes on. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct max_file max_file_t;
typedef struct {
    FILE *requests, *answers, *request, *reply;
} max_engine_t;

static max_engine_t *max_load(max_file_t *file, const char *pattern) {
    static max_engine_t engine;
    engine.requests = fdopen(atoi(getenv("CARD_REQUESTS")), "w");
    engine.answers = fdopen(atoi(getenv("CARD_ANSWERS")), "r");
    return &engine;
}

static void max_unload(max_engine_t *engine) {}

static void to_card(max_engine_t *engine, const void *data, size_t bytes) {
    if (!engine->request)
        engine->request = fopen("request.bin", "w");
    if (fwrite(data, 1, bytes, engine->request) != bytes)
        abort();
}

static void wait_for_card(max_engine_t *engine) {
    char *answer = NULL;
    size_t size = 0;
    fclose(engine->request);
    engine->request = NULL;
    fprintf(engine->requests, "run %s\n", getenv("CARD_FOLDER"));
    fflush(engine->requests);
    if (getline(&answer, &size, engine->answers) < 0 || strcmp(answer, "ok\n") != 0) {
        fputs(answer, stderr);
        exit(1);
    }
    if (engine->reply)
        fclose(engine->reply);
    engine->reply = fopen("reply.bin", "r");
}

static void from_card(max_engine_t *engine, void *data, size_t bytes) {
    if (fread(data, 1, bytes, engine->reply) != bytes)
        abort();
}
