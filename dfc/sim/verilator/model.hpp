// What the harness needs of a Verilated core. Only model.cpp is compiled again for each core.
#pragma once

#include "verilated.h"

struct Pin {
    void* value;  // little-endian, in a whole number of machine words
    size_t bytes;
};

struct Model {
    virtual ~Model() = default;
    virtual void eval() = 0;
    virtual Pin pin(const char* name) = 0;  // null if the core has no such port
    virtual void record(const char* path) = 0;  // starts a waveform
    virtual void flush() = 0;
};

Model* make_model(VerilatedContext* context);
