// One Verilated core as a Model. The build writes the .inc files.
#include "model.hpp"

#include "Vtop.inc"

namespace {

struct Core final : Model {
    VerilatedContext* context;
    Vtop core;

    explicit Core(VerilatedContext* context) : context(context), core(context) {}

    Pin pin(const char* name) override {
#define PIN(port) \
    if (!strcmp(name, #port)) return {&core.port, sizeof core.port};
#include "pins.inc"
        return {nullptr, 0};
    }

#if WAVEFORM
    VerilatedVcdC waveform;

    void record(const char* path) override {
        context->traceEverOn(true);
        core.trace(&waveform, 99);
        waveform.open(path);
    }
    void flush() override { waveform.flush(); }
    void eval() override {
        core.eval();
        waveform.dump(context->time());
        context->timeInc(5);
    }
#else
    void record(const char*) override {}
    void flush() override {}
    void eval() override { core.eval(); }
#endif
};

}  // namespace

Model* make_model(VerilatedContext* context) { return new Core(context); }
