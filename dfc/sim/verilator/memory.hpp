// External memory on a core's AXI4 port, for harness.cpp. It checks the core's side of the rules.
// It answers a burst after LATENCY clocks, and moves one beat a clock, reads and writes together.

constexpr uint64_t LATENCY = 100, BEAT = 64, PAGE = 4096;

struct Burst {
    uint64_t offset, beats, due;
    Bytes data;
};

// What a manager offers must stay as it is until it is taken.
struct Offer {
    Bytes waiting;

    bool taken(const char* name, bool valid, bool ready, const Bytes& payload) {
        if (!waiting.empty() && (!valid || payload != waiting))
            fail(std::string("m_axi changed what was waiting on ") + name);
        waiting = valid && !ready ? payload : Bytes();
        return valid && ready;
    }
};

using FindPin = std::function<uint8_t*(const std::string&, size_t)>;

struct Requests : Offer {
    uint8_t *valid, *ready, *addr, *len, *size, *burst;
    std::deque<Burst> bursts;

    Requests(const FindPin& pin, const std::string& x)
        : valid(pin(x + "valid", 1)), ready(pin(x + "ready", 1)), addr(pin(x + "addr", 8)),
          len(pin(x + "len", 1)), size(pin(x + "size", 1)), burst(pin(x + "burst", 1)) {}

    void sample(uint64_t base, uint64_t bytes, uint64_t due) {
        if (!taken("a request", *valid, *ready, *valid ? Bytes(addr, addr + 8) : Bytes())) return;
        uint64_t address, beats = *len + 1;
        memcpy(&address, addr, sizeof address);
        if (1u << *size != BEAT || *burst != 1 || address % BEAT)
            fail("m_axi asked for a burst that is not of whole, consecutive beats");
        if (address % PAGE + beats * BEAT > PAGE) fail("m_axi crossed a 4 KB boundary");
        if (address < base || address - base + beats * BEAT > bytes)
            fail("m_axi went outside its memory");
        bursts.push_back({address - base, beats, due, {}});
    }
};

struct Memory {
    uint64_t base, clock = 0;
    Bytes contents;
    Pauses pauses;
    Requests aw, ar;
    Offer w;
    uint8_t *wvalid, *wready, *wdata, *wlast, *bvalid, *bready, *rvalid, *rready, *rdata, *rlast;
    std::deque<Burst> written;  // they take effect when they are answered
    bool write_first = false, read_moved = false, answer_moved = false;

    Memory(const FindPin& pin, uint64_t base, uint64_t size, Pauses pauses)
        : base(base), contents(size, 0xa5), pauses(pauses), aw(pin, "aw"), ar(pin, "ar"),
          wvalid(pin("wvalid", 1)), wready(pin("wready", 1)), wdata(pin("wdata", BEAT)),
          wlast(pin("wlast", 1)), bvalid(pin("bvalid", 1)), bready(pin("bready", 1)),
          rvalid(pin("rvalid", 1)), rready(pin("rready", 1)), rdata(pin("rdata", BEAT)),
          rlast(pin("rlast", 1)) {
        for (const char* name : {"bid", "bresp", "rid", "rresp"}) *pin(name, 1) = 0;
    }

    bool busy() const { return !aw.bursts.empty() || !ar.bursts.empty() || !written.empty(); }
    bool is_due(const std::deque<Burst>& bursts) const {
        return !bursts.empty() && bursts.front().due <= clock;
    }

    void reset() {
        aw.bursts.clear(), ar.bursts.clear(), written.clear();
        aw.waiting.clear(), ar.waiting.clear(), w.waiting.clear();
        *bvalid = *rvalid = 0;
    }

    void drive() {
        *aw.ready = !pauses.now(), *ar.ready = !pauses.now();
        if (!*bvalid || answer_moved) *bvalid = is_due(written) && !pauses.now();
        bool writing = *wvalid && !aw.bursts.empty();
        if (!*rvalid || read_moved) {
            *rvalid = is_due(ar.bursts) && !(writing && write_first) && !pauses.now();
            if (*rvalid) {
                memcpy(rdata, &contents[ar.bursts.front().offset], BEAT);
                *rlast = ar.bursts.front().beats == 1;
            }
        }
        *wready = writing && !*rvalid && !pauses.now();
    }

    void sample() {
        if (w.taken("w", *wvalid, *wready, *wvalid ? Bytes(wdata, wdata + BEAT) : Bytes())) {
            Burst& burst = aw.bursts.front();
            burst.data.insert(burst.data.end(), wdata, wdata + BEAT);
            if (*wlast != (--burst.beats == 0)) fail("m_axi has WLAST on the wrong beat");
            burst.due = clock + LATENCY;
            if (*wlast) written.push_back(std::move(burst)), aw.bursts.pop_front();
            write_first = false;
        }
        if ((read_moved = *rvalid && *rready)) {
            ar.bursts.front().offset += BEAT;
            if (--ar.bursts.front().beats == 0) ar.bursts.pop_front();
            write_first = true;
        }
        if ((answer_moved = *bvalid && *bready)) {
            Burst& burst = written.front();
            memcpy(&contents[burst.offset], burst.data.data(), burst.data.size());
            written.pop_front();
        }
        aw.sample(base, contents.size(), 0);
        ar.sample(base, contents.size(), clock + LATENCY);
        clock++;
    }
};
