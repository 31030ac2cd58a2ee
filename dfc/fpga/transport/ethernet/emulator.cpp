// A board's design, with a PHY and a small network on its Ethernet pins. Every clock has its true
// rate. Each peer of a UDP socket is a host of that network, whose datagrams are framed as its own
// stack would frame them. `Settings` lists the arguments, and the macro RGMII chooses the PHY.
// A byte on standard input asks for the picoseconds that the traffic since the last such byte took.
#include <arpa/inet.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <map>
#include <random>
#include <vector>

#include "Vtop.inc"

using Bytes = std::vector<uint8_t>;
using Time = int64_t;  // picoseconds

const Time MICROSECOND = 1000000;
const Time POWER_UP = 20 * MICROSECOND;  // the PHY's reset is over by then
const Time LATE = 40 * MICROSECOND;      // a reordered frame is held back by up to this
const Time QUIET = 200 * MICROSECOND;    // with no traffic, after which the simulation sleeps
const Time FORGOTTEN = 10000 * MICROSECOND;  // a host that is silent for so long has gone
const Time PHY_PERIOD = RGMII ? 8000 : 40000;
const std::chrono::milliseconds KEEP_ALIVE(50);
const size_t PREAMBLE = 8, GAP = 12, LEAST_FRAME = 60, IP_AT = 14, UDP_AT = 34, PAYLOAD_AT = 42;
const uint64_t IPV4 = 0x0800, ARP = 0x0806, UDP = 17, BROADCAST = 0xFFFFFFFFFFFF;
const uint64_t ARP_REQUEST = 1, ARP_REPLY = 2, HOST_MACS = 0x020000000000;

void vl_fatal(const char*, int, const char*, const char* message) {
    fprintf(stderr, "The emulated board stopped: %s\n", message);
    exit(1);
}

struct Settings {
    double socket, oscillator_mhz, clock_mhz, ip, udp_port, round_trip_seconds;
    double seed, lost, repeated, reordered, damaged;
};

// Appends a big-endian number.
void put(Bytes& bytes, uint64_t value, int size) {
    while (size--) bytes.push_back(value >> 8 * size);
}

uint64_t get(const Bytes& bytes, size_t at, int size) {
    uint64_t value = 0;
    while (size--) value = value << 8 | bytes.at(at++);
    return value;
}

uint32_t crc32(const Bytes& bytes) {
    uint32_t crc = -1;
    for (uint8_t byte : bytes) {
        crc ^= byte;
        for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1 ? 0xEDB88320 : 0);
    }
    return ~crc;
}

uint16_t ip_checksum(const Bytes& frame) {
    uint32_t sum = 0;
    for (size_t at = IP_AT; at < UDP_AT; at += 2) sum += get(frame, at, 2);
    while (sum >> 16) sum = (sum & 0xFFFF) + (sum >> 16);
    return ~sum;
}

// The hosts, their stacks, and the wire between them and the board.
class Network {
public:
    explicit Network(const Settings& settings) : set(settings), random(settings.seed) {}

    // The next byte that the PHY gives the board, or -1 between frames.
    int next_byte(Time now) {
        if (place == arriving.size() + GAP) {
            if (to_board.empty() || to_board.begin()->first > now) return -1;
            arriving = to_board.begin()->second;
            to_board.erase(to_board.begin());
            place = 0;
            last_traffic = now;
        }
        return place++ < arriving.size() ? arriving[place - 1] : -1;
    }

    // Takes a frame from the board. A host would drop one that is malformed: here it is a fault.
    void take(const Bytes& wire, Time now) {
        last_traffic = now;
        require(wire.size() >= PREAMBLE + LEAST_FRAME + 4, "a frame is too short");
        require(get(wire, 0, PREAMBLE) == 0x55555555555555D5, "a frame has no preamble");
        const Bytes frame(wire.begin() + PREAMBLE, wire.end() - 4);
        require(__builtin_bswap32(get(wire, wire.size() - 4, 4)) == crc32(frame), "a CRC is wrong");
        if (get(frame, 12, 2) == ARP) return take_arp(frame, now);
        require(get(frame, 12, 3) == (IPV4 << 8 | 0x45) && frame[23] == UDP, "a frame is not UDP");
        require(ip_checksum(frame) == 0 && get(frame, 26, 4) == set.ip, "an IP header is wrong");
        const size_t size = get(frame, UDP_AT + 4, 2);
        require(get(frame, 16, 2) == size + UDP_AT - IP_AT, "the IP and UDP lengths differ");
        require(frame.size() == std::max(UDP_AT + size, LEAST_FRAME), "a frame's length is wrong");
        const auto host = hosts.find(get(frame, UDP_AT + 2, 2));
        require(host != hosts.end(), "a frame is for a port that sent nothing");
        require(get(frame, 30, 4) == host->second.ip, "a frame has the wrong IP address");
        require(get(frame, 0, 6) == (HOST_MACS | host->second.ip), "a frame has the wrong MAC");
        const Bytes payload(frame.begin() + PAYLOAD_AT, frame.begin() + UDP_AT + size);
        for (Time delay : fate()) to_hosts.emplace(now + delay, Datagram{host->first, payload});
    }

    // Moves datagrams through the socket. It sleeps while there has long been no traffic.
    void serve(Time now, bool board_is_sending) {
        while (!to_hosts.empty() && to_hosts.begin()->first <= now) {
            send_to(to_hosts.begin()->second.port, to_hosts.begin()->second.payload);
            to_hosts.erase(to_hosts.begin());
            lap_end = last_traffic = now;
        }
        const bool queued = to_board.size() + to_hosts.size() + unaddressed.size() > 0;
        const bool busy = board_is_sending || queued || place < arriving.size();
        const bool sleeps = !busy && now > last_traffic + QUIET;
        // The hosts' timers follow these notices, so the machine's load changes no count.
        const auto wall = std::chrono::steady_clock::now();
        if (sleeps || wall > kept_alive + KEEP_ALIVE) {
            kept_alive = wall;
            for (auto& [port, host] : hosts) {
                if (host.listens) send_to(port, Bytes(sleeps ? 1 : 0));
                host.listens &= !sleeps && now - host.last_heard < FORGOTTEN;
            }
        }
        pollfd files[] = {{int(set.socket), POLLIN}, {0, POLLIN}};
        if (poll(files, 2, sleeps ? -1 : 0) <= 0) return;
        if (char asked; files[1].revents) {
            if (read(0, &asked, 1) <= 0) exit(0);
            printf("%lld\n", lap_start < 0 ? 0 : std::max<long long>(lap_end - lap_start, 0));
            fflush(stdout);
            lap_start = -1;
        }
        while (receive(now)) {}
    }

private:
    struct Host {
        uint32_t ip;
        Time last_heard;
        bool listens;  // whether it is sent notices
    };
    struct Datagram {
        uint16_t port;  // the host's
        Bytes payload;
    };

    static void require(bool holds, const char* fault) {
        if (!holds) vl_fatal("", 0, "", fault);
    }

    Time round_trip() const { return set.round_trip_seconds * 1e12; }

    bool happens(double chance) { return random() < chance * random.max(); }

    // The extra delay of each copy of a datagram that gets through.
    std::vector<Time> fate() {
        std::vector<Time> delays;
        if (!happens(set.lost)) delays.push_back(happens(set.reordered) ? random() % LATE : 0);
        if (happens(set.repeated)) delays.push_back(random() % LATE);
        return delays;
    }

    void send_to(uint16_t port, const Bytes& payload) {
        const sockaddr_in to = loopback(port);
        sendto(set.socket, payload.data(), payload.size(), 0, (const sockaddr*)&to, sizeof to);
    }

    static sockaddr_in loopback(uint16_t port) {
        sockaddr_in address{};
        address.sin_family = AF_INET;
        address.sin_port = htons(port);
        address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
        return address;
    }

    bool receive(Time now) {
        uint8_t buffer[1472];
        sockaddr_in from;
        socklen_t length = sizeof from;
        const ssize_t size =
            recvfrom(set.socket, buffer, sizeof buffer, MSG_DONTWAIT, (sockaddr*)&from, &length);
        if (size < 0) return false;
        const uint16_t port = ntohs(from.sin_port);
        // Each socket is a host of its own, at one of the addresses round the board's.
        const uint32_t board = set.ip, last = 1 + (board % 256 + hosts.size() % 250) % 254;
        Host& host = hosts.try_emplace(port, Host{board / 256 * 256 + last}).first->second;
        if (!host.listens) send_to(port, {});
        host.last_heard = now, host.listens = true;
        last_traffic = now;
        if (lap_start < 0) lap_start = now;
        const Datagram datagram{port, Bytes(buffer, buffer + size)};
        if (board_mac) {
            queue_udp(datagram, now);
        } else {
            if (unaddressed.empty())
                queue_arp(ARP_REQUEST, hosts[port].ip, BROADCAST, now + POWER_UP);
            unaddressed.push_back(datagram);
        }
        return true;
    }

    void take_arp(const Bytes& frame, Time now) {
        require(get(frame, 28, 4) == set.ip, "an ARP packet has the wrong sender");
        if (get(frame, 20, 2) == ARP_REQUEST)
            return queue_arp(ARP_REPLY, get(frame, 38, 4), get(frame, 22, 6), now + round_trip());
        board_mac = get(frame, 22, 6);
        for (const Datagram& datagram : unaddressed) queue_udp(datagram, now);
        unaddressed.clear();
    }

    static Bytes mac_header(uint64_t to, uint32_t host_ip, uint64_t type) {
        Bytes frame;
        put(frame, to, 6), put(frame, HOST_MACS | host_ip, 6), put(frame, type, 2);
        return frame;
    }

    void queue_arp(uint64_t operation, uint32_t host_ip, uint64_t to, Time when) {
        Bytes frame = mac_header(to, host_ip, ARP);
        put(frame, 1, 2), put(frame, IPV4, 2), put(frame, 6, 1), put(frame, 4, 1);
        put(frame, operation, 2), put(frame, HOST_MACS | host_ip, 6), put(frame, host_ip, 4);
        put(frame, to == BROADCAST ? 0 : to, 6), put(frame, set.ip, 4);
        to_board.emplace(when, on_the_wire(frame));
    }

    // The UDP checksum is left out, as IPv4 allows: LiteEth does not check it.
    void queue_udp(const Datagram& datagram, Time now) {
        const uint32_t host_ip = hosts[datagram.port].ip;
        const size_t size = PAYLOAD_AT + datagram.payload.size();
        Bytes frame = mac_header(board_mac, host_ip, IPV4);
        put(frame, 0x4500, 2), put(frame, size - IP_AT, 2), put(frame, 0x4000, 4);
        put(frame, 64, 1), put(frame, UDP, 1), put(frame, 0, 2);
        put(frame, host_ip, 4), put(frame, set.ip, 4);
        const uint16_t checksum = ip_checksum(frame);
        frame[24] = checksum >> 8, frame[25] = checksum;
        put(frame, datagram.port, 2), put(frame, set.udp_port, 2), put(frame, size - UDP_AT, 2);
        put(frame, 0, 2);
        frame.insert(frame.end(), datagram.payload.begin(), datagram.payload.end());
        for (Time delay : fate()) {
            Bytes wire = on_the_wire(frame);
            if (happens(set.damaged))
                wire[PREAMBLE + random() % (wire.size() - PREAMBLE)] ^= 1 << random() % 8;
            to_board.emplace(now + round_trip() + delay, wire);
        }
    }

    static Bytes on_the_wire(Bytes frame) {
        frame.resize(std::max(frame.size(), LEAST_FRAME));
        Bytes wire;
        put(wire, 0x55555555555555D5, PREAMBLE);
        wire.insert(wire.end(), frame.begin(), frame.end());
        put(wire, __builtin_bswap32(crc32(frame)), 4);
        return wire;
    }

    const Settings set;
    std::mt19937_64 random;
    std::map<uint16_t, Host> hosts;  // by their port
    uint64_t board_mac = 0;          // until ARP has found it, datagrams wait in `unaddressed`
    std::vector<Datagram> unaddressed;
    std::multimap<Time, Bytes> to_board;  // by the time at which each is due
    std::multimap<Time, Datagram> to_hosts;
    Bytes arriving;
    size_t place = GAP;
    Time last_traffic = 0, lap_start = -1, lap_end = 0;
    std::chrono::steady_clock::time_point kept_alive;
};

// A clock of which only the rising edge matters. It falls with the next edge of any other.
struct Clock {
    CData& pin;
    double period, next;
};

int main(int count, char** arguments) {
    Settings set{};
    for (int n = 1; n < count; n++) reinterpret_cast<double*>(&set)[n - 1] = atof(arguments[n]);
    VerilatedContext context;
    Vtop board(&context);
    Network network(set);
    Clock clocks[] = {{board.oscillator, 1e6 / set.oscillator_mhz, 0},
                      {board.clock, 1e6 / set.clock_mhz, set.clock_mhz ? 0 : 1e300}};
    Bytes leaving;
    int byte = -1, low_nibble = -1;
    board.eval();

    for (int64_t edge = 0;; edge++) {
        const Time now = edge * PHY_PERIOD / 2;
        const bool rising = edge % 2 == 0;
        // The other clocks' edges since the PHY's last. One of each is evaluated with this edge.
        for (bool more = true; more;) {
            bool behind = false;
            for (Clock& clock : clocks) {
                clock.pin = !clock.pin && clock.next <= now;
                if (clock.pin) clock.next += clock.period;
                behind |= clock.next <= now;
            }
            if ((more = behind)) board.eval();
        }
        board.locked = set.clock_mhz && now > MICROSECOND;
        board.eth_rx_clk = rising;
#if !RGMII
        board.eth_tx_clk = rising;
#endif
        board.eval();

        // RGMII moves a nibble with each edge, and MII with each rising one. The low one is first.
        if (RGMII || rising) {
            if (board.eth_tx_valid && low_nibble < 0) {
                low_nibble = board.eth_tx_data;
            } else if (board.eth_tx_valid) {
                leaving.push_back(board.eth_tx_data << 4 | low_nibble);
                low_nibble = -1;
            } else if (!leaving.empty()) {
                network.take(leaving, now);
                leaving.clear();
            }
            const bool low = RGMII ? !rising : edge % 4 == 0;
            if (low) byte = network.next_byte(now);
            board.eth_rx_valid = byte >= 0;
            board.eth_rx_data = byte < 0 ? 0 : low ? byte & 15 : byte >> 4;
        }
        if (now % MICROSECOND == 0) network.serve(now, !leaving.empty());
    }
}
