// A board's design, with a serial adapter on its pins. The adapter's other side is standard input.
// Arguments: cycles of the oscillator in one bit, clocks in one cycle of the oscillator, and cycles
// from an answer to the next request. If the last is not zero it keeps time: the board stands still
// while it waits for the host, and standard output is a file that holds the count of cycles.
// The macros RX_PIN and TX_PIN name the pins.
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <chrono>
#include <deque>
#include <vector>

#include "Vtop.inc"

const uint8_t END = 0xC0;
const std::chrono::milliseconds KEEP_ALIVE(20);

void vl_fatal(const char*, int, const char*, const char* message) {
    fprintf(stderr, "The emulated board stopped: %s\n", message);
    exit(1);
}

int main(int, char** arguments) {
    const double bit = atof(arguments[1]), clocks_a_cycle = atof(arguments[2]);
    const uint64_t turnaround = atof(arguments[3]);
    VerilatedContext context;
    Vtop board(&context);
    fcntl(0, F_SETFL, O_NONBLOCK);
    const pid_t parent = getppid();

    std::deque<uint8_t> to_board;
    std::vector<uint8_t> to_host;
    size_t whole = 0;  // how many of those make up whole frames
    double sending_since = -1, receiving_since = -1;
    auto kept_alive = std::chrono::steady_clock::now();
    int received = 0, bits_received = 0;
    double edges_due = 0;  // of the clock
    uint64_t next_request = 64 + turnaround;  // the first cycle on which it may start
    board.clock = 1;
    for (uint64_t cycle = 0;; cycle++) {
        board.locked = cycle > 8;
        if (sending_since < 0 && !to_board.empty() && cycle > next_request) sending_since = cycle;
        board.RX_PIN = 1;
        if (sending_since >= 0) {
            const int place = (cycle - sending_since) / bit;  // start, eight bits, stop
            if (place < 9) board.RX_PIN = to_board.front() << 1 >> place & 1;
            if (place == 10) {
                to_board.pop_front();
                sending_since = -1;
            }
        }
        if (receiving_since < 0 && !board.TX_PIN && cycle > 64) receiving_since = cycle;
        if (receiving_since >= 0 && cycle - receiving_since >= (bits_received + 0.4) * bit) {
            received |= board.TX_PIN << bits_received++;
            if (bits_received == 10) {
                if (received >> 9) to_host.push_back(received >> 1);
                // A byte that opens no frame, such as the signal of no lock, is not held back.
                const bool opening = to_host.size() == whole + 1;
                if (to_host.size() > whole && opening != (to_host.back() == END))
                    whole = to_host.size();
                received = bits_received = 0;
                receiving_since = -1;
            }
        }

        for (int half = 0; half < 2; half++) {
            board.oscillator = half;
            edges_due += clocks_a_cycle;
            if (edges_due < 1) board.eval();
            for (; edges_due >= 1; edges_due--) {
                board.clock = !board.clock;
                board.eval();
            }
        }

        if (cycle % 512) continue;
        if (getppid() != parent) return 0;
        uint8_t buffer[4096];
        const ssize_t count = read(0, buffer, sizeof buffer);
        if (count > 0) to_board.insert(to_board.end(), buffer, buffer + count);

        // Simulation is slow, so a frame is passed on whole, and empty ones say to wait for it.
        const auto now = std::chrono::steady_clock::now();
        if (whole) {
            if (turnaround && pwrite(1, &cycle, sizeof cycle, 0) < 0) return 1;
            const ssize_t written = write(0, to_host.data(), whole);
            if (written > 0) to_host.erase(to_host.begin(), to_host.begin() + written);
            if (written > 0) whole -= written;
            if (turnaround && !whole) next_request = cycle + turnaround;
            pollfd host{0, POLLIN, 0};
            while (turnaround && !whole && to_board.empty() && poll(&host, 1, 100) == 0) {
                if (getppid() != parent) return 0;
            }
        } else if (to_board.size() + to_host.size() > 0 && now > kept_alive + KEEP_ALIVE) {
            if (write(0, &END, 1) > 0) kept_alive = now;
        }
    }
}
