// A test bench for any dfc core: it drives the AXI ports, and checks the core's side of the rules.
#include <algorithm>
#include <deque>
#include <functional>
#include <stdexcept>

#include "model.hpp"

// Verilator would end the whole process.
void vl_fatal(const char*, int, const char*, const char* message) {
    throw std::runtime_error(message);
}

namespace {

using Bytes = std::vector<uint8_t>;
constexpr int BUS_TIMEOUT = 10000;  // clocks
constexpr int LONGEST_PAUSE = 48;

[[noreturn]] void fail(const std::string& message) { throw std::runtime_error(message); }

// When one port holds back: mostly for a clock, now and then for long enough to drain a pipeline.
struct Pauses {
    uint64_t state;
    double chance;
    int left = 0;

    uint32_t random() {
        state = state * 6364136223846793005u + 1442695040888963407u;
        return state >> 32;
    }
    bool now() {
        if (chance && !left && random() < chance * 4294967296.0)
            left = random() % 16 ? 1 : 1 + random() % LONGEST_PAUSE;
        return left && left--;
    }
};

struct Port {
    Pin pin;

    uint32_t get() const {
        uint32_t value = 0;
        memcpy(&value, pin.value, std::min(pin.bytes, sizeof value));
        return value;
    }
    void set(uint32_t value) { memcpy(pin.value, &value, std::min(pin.bytes, sizeof value)); }
};

struct Stream {
    std::string name;
    size_t size;  // bytes of TDATA
    Bytes all_kept;
    uint8_t *data, *keep, *last, *valid, *ready;
    Pauses pauses;
};

struct Source : Stream {
    const uint8_t* tokens = nullptr;
    uint64_t count = 0, beats = 0, sent = 0;  // an empty stream has one beat and no token
    bool moving = false;

    void drive() {
        if (*valid && !moving) return;
        *valid = sent < beats && !pauses.now();
        if (*valid) {
            if (count) memcpy(data, tokens + sent * size, size);
            for (size_t i = 0; i < all_kept.size(); i++) keep[i] = count ? all_kept[i] : 0;
            *last = sent + 1 == beats;
        } else if (pauses.chance) {
            for (size_t i = 0; i < size; i++) data[i] = pauses.random();
            *last = pauses.random() & 1;
        }
    }
    void sample() { sent += moving = *valid && *ready; }
};

struct Sink : Stream {
    Bytes tokens, offered;
    bool waiting = false, closed = false;

    void drive() { *ready = !pauses.now(); }
    void sample() {
        if (waiting && (!*valid || offered != beat()))
            fail(name + " changed a beat that was waiting for TREADY");
        waiting = *valid && !*ready;
        if (waiting) offered = beat();
        if (!*valid || !*ready) return;
        if (closed) fail(name + " sent a beat after TLAST");
        closed = *last;
        if (!memcmp(keep, all_kept.data(), all_kept.size()))
            tokens.insert(tokens.end(), data, data + size);
        else if (*keep || !closed)
            fail(name + " sent a beat that is neither a token nor the end");
    }
    Bytes beat() const {
        Bytes all(data, data + size);
        all.push_back(*keep);
        all.push_back(*last);
        return all;
    }
};

struct Channel {
    uint8_t *valid, *ready;
};

#include "memory.hpp"

struct Bench {
    VerilatedContext context;
    std::unique_ptr<Model> model;
    Pauses pauses;
    uint8_t *clk, *rst, *irq;
    Channel aw, w, b, ar, r;
    Port awaddr, wdata, bresp, araddr, rdata, rresp;
    std::deque<Source> sources;
    std::deque<Sink> sinks;
    std::deque<Memory> memories;
    bool powered = false;

    Bench(uint32_t seed, double stalls, const char* waveform) : pauses{seed, stalls} {
        context.threads(1);
        context.randReset(2);  // every register starts with random bits
        context.randSeed(1 + seed % 0x7ffffffe);  // zero would ask for a seed from the system
        model.reset(make_model(&context));
        if (waveform) model->record(waveform);
        clk = pin("clk"), rst = pin("rst"), irq = pin("irq");
        aw = channel("aw"), w = channel("w"), b = channel("b");
        ar = channel("ar"), r = channel("r");
        awaddr = bus("awaddr"), wdata = bus("wdata"), bresp = bus("bresp");
        araddr = bus("araddr"), rdata = bus("rdata"), rresp = bus("rresp");
        bus("wstrb").set(0xf);
    }

    Pin find(const std::string& name, size_t bytes) {
        Pin found = model->pin(name.c_str());
        if (found.bytes < bytes) fail("its port " + name + " is missing or too narrow");
        return found;
    }
    uint8_t* pin(const std::string& name, size_t bytes = 1) {
        return static_cast<uint8_t*>(find(name, bytes).value);
    }
    Port bus(const std::string& name) { return {find("s_axil_" + name, 1)}; }
    Channel channel(const std::string& name) {
        return {pin("s_axil_" + name + "valid"), pin("s_axil_" + name + "ready")};
    }
    Stream stream(const std::string& name, size_t size) {
        Bytes all_kept((size + 7) / 8);
        for (size_t i = 0; i < size; i++) all_kept[i / 8] |= 1 << i % 8;
        uint8_t* keep = pin(name + "_tkeep", all_kept.size());
        return {name, size, all_kept, pin(name + "_tdata", size), keep, pin(name + "_tlast"),
                pin(name + "_tvalid"), pin(name + "_tready"), {pauses.random(), pauses.chance}};
    }

    void edge(bool level) {
        *clk = level;
        model->eval();
    }
    // The first half of a clock: afterwards every port shows what the rising edge will see.
    void settle() {
        for (Source& source : sources) source.drive();
        for (Sink& sink : sinks) sink.drive();
        for (Memory& memory : memories) memory.drive();
        edge(false);
        for (Memory& memory : memories) memory.sample();
        for (Source& source : sources) source.sample();
        for (Sink& sink : sinks) sink.sample();
    }

    void reset() {
        for (Source& source : sources) *source.valid = source.beats = source.sent = 0;
        for (Sink& sink : sinks) sink.waiting = false;
        *aw.valid = *w.valid = *ar.valid = *b.ready = *r.ready = 0;
        // A memory that has a reset of its own gets it only at power-up, and then runs on.
        uint8_t absent, *own = static_cast<uint8_t*>(model->pin("m_axi_rst").value);
        bool whole = !own || !powered;
        if (!own) own = &absent;
        *rst = powered = true, *own = whole;
        for (Memory& memory : memories) whole ? memory.reset() : memory.drive();
        edge(false);
        for (Memory& memory : memories)
            if (!whole) memory.sample();
        edge(true);
        *rst = *own = 0;
    }

    // Offers each request and takes the response, pausing on every channel by itself.
    uint32_t transfer(std::vector<Channel> requests, Channel response, Port data, Port status) {
        bool offered = false;
        uint32_t answer = 0;
        for (int clock = 0; clock < BUS_TIMEOUT; clock++) {
            for (Channel& request : requests) *request.valid |= !pauses.now();
            *response.ready = !pauses.now();
            settle();
            if (*response.valid && !requests.empty()) fail("s_axil answered before it was asked");
            if (offered && (!*response.valid || data.get() != answer))
                fail("s_axil changed a response that was waiting");
            offered = *response.valid;
            answer = data.get();
            if (offered && status.get()) fail("s_axil refused a transfer");
            std::vector<Channel> accepted, pending;
            for (Channel& request : requests)
                (*request.valid && *request.ready ? accepted : pending).push_back(request);
            edge(true);
            for (Channel& request : accepted) *request.valid = 0;
            requests = pending;
            if (offered && *response.ready) return answer;
        }
        fail("s_axil does not answer");
    }
};

// Python gets a failure as text, and success as null.
template <typename Action>
const char* attempt(Bench* bench, Action action) {
    static thread_local std::string failure;
    try {
        if (bench) Verilated::threadContextp(&bench->context);
        action();
        return nullptr;
    } catch (const std::exception& error) {
        failure = error.what();
        return failure.c_str();
    }
}

}  // namespace

#define EXPORT extern "C" __attribute__((visibility("default"))) const char*

EXPORT dfc_open(Bench** bench, uint32_t seed, double stalls, const char* waveform) {
    return attempt(nullptr, [&] { *bench = new Bench(seed, stalls, waveform); });
}

EXPORT dfc_close(Bench* bench) {
    return attempt(bench, [&] { delete bench; });
}

EXPORT dfc_add_input(Bench* bench, const char* name, uint64_t size) {
    return attempt(bench, [&] { bench->sources.push_back({bench->stream(name, size)}); });
}

EXPORT dfc_add_output(Bench* bench, const char* name, uint64_t size) {
    return attempt(bench, [&] { bench->sinks.push_back({bench->stream(name, size)}); });
}

EXPORT dfc_add_memory(Bench* bench, uint64_t base, uint64_t size) {
    return attempt(bench, [&] {
        auto pin = [bench](const std::string& name, size_t bytes) {
            return bench->pin("m_axi_" + name, bytes);
        };
        bench->memories.emplace_back(pin, base, size,
                                     Pauses{bench->pauses.random(), bench->pauses.chance});
    });
}

EXPORT dfc_reset(Bench* bench) {
    return attempt(bench, [&] { bench->reset(); });
}

EXPORT dfc_flush(Bench* bench) {
    return attempt(bench, [&] { bench->model->flush(); });
}

EXPORT dfc_write(Bench* bench, uint32_t address, uint32_t value) {
    return attempt(bench, [&] {
        bench->awaddr.set(address);
        bench->wdata.set(value);
        bench->transfer({bench->aw, bench->w}, bench->b, bench->bresp, bench->bresp);
    });
}

EXPORT dfc_read(Bench* bench, uint32_t address, uint32_t* value) {
    return attempt(bench, [&] {
        bench->araddr.set(address);
        *value = bench->transfer({bench->ar}, bench->r, bench->rdata, bench->rresp);
    });
}

// Starts to send one packet. The tokens must stay in memory until the next packet or reset.
EXPORT dfc_offer(Bench* bench, uint32_t input, const uint8_t* tokens, uint64_t count) {
    return attempt(bench, [&] {
        Source& source = bench->sources.at(input);
        source.tokens = tokens, source.count = count;
        source.beats = std::max<uint64_t>(count, 1), source.sent = 0;
    });
}

EXPORT dfc_sent(Bench* bench, uint32_t input, uint64_t* count) {
    return attempt(bench, [&] {
        Source& source = bench->sources.at(input);
        *count = std::min(source.sent, source.count);
    });
}

// Forgets the last packet and makes room for the next.
EXPORT dfc_expect(Bench* bench, uint32_t output) {
    return attempt(bench, [&] {
        bench->sinks.at(output).tokens = Bytes();
        bench->sinks.at(output).closed = false;
    });
}

EXPORT dfc_received(Bench* bench, uint32_t output, const uint8_t** tokens, uint64_t* count) {
    return attempt(bench, [&] {
        Sink& sink = bench->sinks.at(output);
        *tokens = sink.tokens.data(), *count = sink.tokens.size() / sink.size;
    });
}

// Runs until the interrupt, or for so many clocks.
EXPORT dfc_wait(Bench* bench, uint64_t clocks, bool* done) {
    return attempt(bench, [&] {
        for (; clocks && !*bench->irq; clocks--) {
            bench->settle();
            bench->edge(true);
        }
        *done = *bench->irq;
        for (Sink& sink : bench->sinks)
            if (*done && !sink.closed) fail(sink.name + " ended without TLAST");
        for (Memory& memory : bench->memories)
            if (*done && memory.busy()) fail("m_axi has bursts under way after the run");
    });
}
