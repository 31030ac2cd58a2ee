// The placer's inner loops: static timing analysis, legalisation and simulated annealing.
// annealer.py builds and calls them. fabric.py and macros.py explain slots, macros and members.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <vector>

namespace {

constexpr int TILE_SLOTS = 8, ROW_TILES = 128, ROW_SLOTS = TILE_SLOTS * ROW_TILES;
constexpr int PARTS = 3, FLIP_FLOP = 1;  // a member's parts are a bit for each
constexpr int FIXED = 0, LOGIC = 1;      // sites
constexpr int NONE = -1;

struct Member { int offset, parts, tile_controls, slice_controls; };
struct Ends { int driver, driver_offset, sink, sink_offset; };
struct Arc { int start, connection, end; float ns; };

// A connection costs `length` for each tile, and `timing` times the cube of its delay beyond `free`.
struct Weights { float length, timing, free; };

// A connection as one of its macros sees it.
struct Edge { int other; int16_t offset, other_offset; Weights weights; };

struct Macro { int slot, site, alignment, first_member, members, first_edge, edges; bool moving; };

struct Tile {
    int owners[PARTS][TILE_SLOTS];
    int controls, slice_controls[TILE_SLOTS / 2];  // these hold while it has such flip-flops
    uint8_t taken[PARTS], site;                    // a bit for each slot
};

int row_of(int slot) { return unsigned(slot) / ROW_SLOTS; }
int column_of(int slot) { return unsigned(slot) / TILE_SLOTS % ROW_TILES; }
int slot_at(int row, int column) { return row * ROW_SLOTS + column * TILE_SLOTS; }

struct Annealer {
    int rows;
    std::vector<Tile> tiles;
    std::vector<Macro> macros;
    std::vector<Member> members;
    std::vector<Edge> edges;
    std::vector<int> connections;  // of each edge
    std::vector<float> delays;     // by rows and columns crossed
    std::vector<int> moved, origins;  // the macros in the move being tried, and their slots
    uint64_t state;

    uint32_t random() {  // SplitMix64
        uint64_t z = state += 0x9e3779b97f4a7c15;
        z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
        return (z ^ z >> 27) * 0x94d049bb133111eb >> 32;
    }
    int below(int limit) { return uint64_t(random()) * limit >> 32; }
    int within(int reach) { return below(2 * reach + 1) - reach; }

    bool has_site(const Macro& macro, int row, int column) const {
        return row >= 0 && row < rows && column >= 0 && column < ROW_TILES &&
               tiles[row * ROW_TILES + column].site == macro.site;
    }

    // The slots of a tile whose flip-flops cannot stay beside this member's.
    static int control_conflicts(const Tile& tile, const Member& member, int cell) {
        if (!(member.parts >> FLIP_FLOP & 1)) return 0;
        if (tile.controls != member.tile_controls) return tile.taken[FLIP_FLOP];
        if (tile.slice_controls[cell / 2] == member.slice_controls) return 0;
        return tile.taken[FLIP_FLOP] & 3 << (cell & ~1);
    }

    bool fits(const Macro& macro, int slot) const {
        for (int n = 0; n < macro.members; n++) {
            const Member& member = members[macro.first_member + n];
            int at = slot + member.offset, cell = at % TILE_SLOTS;
            if (row_of(at) != row_of(slot)) return false;
            const Tile& tile = tiles[at / TILE_SLOTS];
            if (tile.site != macro.site || control_conflicts(tile, member, cell)) return false;
            for (int part = 0; part < PARTS; part++)
                if (member.parts >> part & tile.taken[part] >> cell & 1) return false;
        }
        return true;
    }

    void put(int index, int slot) {
        Macro& macro = macros[index];
        macro.slot = slot;
        for (int n = 0; n < macro.members; n++) {
            const Member& member = members[macro.first_member + n];
            int at = slot + member.offset, cell = at % TILE_SLOTS;
            Tile& tile = tiles[at / TILE_SLOTS];
            for (int part = 0; part < PARTS; part++)
                if (member.parts >> part & 1) {
                    tile.taken[part] |= 1 << cell;
                    tile.owners[part][cell] = index;
                }
            if (member.parts >> FLIP_FLOP & 1) {
                tile.controls = member.tile_controls;
                tile.slice_controls[cell / 2] = member.slice_controls;
            }
        }
    }

    void lift(int index) {
        const Macro& macro = macros[index];
        for (int n = 0; n < macro.members; n++) {
            const Member& member = members[macro.first_member + n];
            int at = macro.slot + member.offset;
            for (int part = 0; part < PARTS; part++)
                if (member.parts >> part & 1)
                    tiles[at / TILE_SLOTS].taken[part] &= ~(1 << at % TILE_SLOTS);
        }
    }

    // A slot of one tile at which a macro fits. A flip-flop joins its like, to leave slices whole.
    int free_slot(const Macro& macro, int row, int column) const {
        if (!has_site(macro, row, column)) return NONE;
        const Tile& tile = tiles[row * ROW_TILES + column];
        int found = NONE;
        for (int cell = 0; cell < TILE_SLOTS; cell += macro.alignment) {
            bool beside = tile.taken[FLIP_FLOP] >> (cell ^ 1) & 1;
            if ((beside || found == NONE) && fits(macro, slot_at(row, column) + cell)) {
                found = slot_at(row, column) + cell;
                if (beside) break;
            }
        }
        return found;
    }

    // The nearest slot at which a macro fits, no more than `reach` tiles from another slot.
    int nearest_slot(const Macro& macro, int slot, int reach) {
        int row = row_of(slot), column = column_of(slot), side = below(2) * 2 - 1;
        for (int distance = 0; distance <= reach; distance++)
            for (int n = 0, turn = below(2 * distance + 1); n <= 2 * distance; n++) {
                int down = (n + turn) % (2 * distance + 1) - distance;
                int across = side * (distance - std::abs(down));
                int found = free_slot(macro, row + down, column + across);
                if (found == NONE && across) found = free_slot(macro, row + down, column - across);
                if (found != NONE) return found;
            }
        return NONE;
    }

    float cost_of_moved() const {
        float total = 0;
        for (int index : moved) {
            const Macro& macro = macros[index];
            for (int n = 0; n < macro.edges; n++) {
                const Edge& edge = edges[macro.first_edge + n];
                const Macro& other = macros[edge.other];
                int here = macro.slot + edge.offset, there = other.slot + edge.other_offset;
                int down = std::abs(row_of(here) - row_of(there));
                int across = std::abs(column_of(here) - column_of(there));
                float late = std::max(delays[down * ROW_TILES + across] - edge.weights.free, 0.f);
                float cost = edge.weights.length * (down + across + (down + across > 0)) +
                             edge.weights.timing * late * late * late;
                total += other.moving ? cost / 2 : cost;  // such an edge is met from both ends
            }
        }
        return total;
    }

    void add_to_move(int index) {
        if (macros[index].moving) return;
        macros[index].moving = true;
        moved.push_back(index);
    }

    // Adds to the move the macros that are in the way of one at a slot. Says if that is worth trying.
    bool gather_displaced(const Macro& macro, int slot) {
        for (int n = 0; n < macro.members; n++) {
            const Member& member = members[macro.first_member + n];
            int at = slot + member.offset, cell = at % TILE_SLOTS;
            if (row_of(at) != row_of(slot) || tiles[at / TILE_SLOTS].site != macro.site) return false;
            const Tile& tile = tiles[at / TILE_SLOTS];
            for (int part = 0; part < PARTS; part++)
                if (member.parts >> part & tile.taken[part] >> cell & 1)
                    add_to_move(tile.owners[part][cell]);
            for (int others = control_conflicts(tile, member, cell); others; others &= others - 1)
                add_to_move(tile.owners[FLIP_FLOP][__builtin_ctz(others)]);
        }
        int displaced = 0;
        for (size_t n = 1; n < moved.size(); n++) displaced += macros[moved[n]].members;
        return displaced <= 2 * macro.members + 1;
    }

    // Puts down the lifted macros: the first at `slot`, and the others where it was, or near their
    // own places. Returns how many found room.
    size_t put_moved(int slot) {
        put(moved[0], slot);
        int down = row_of(origins[0]) - row_of(slot), across = column_of(origins[0]) - column_of(slot);
        for (size_t n = 1; n < moved.size(); n++) {
            const Macro& macro = macros[moved[n]];
            bool swaps = 2 * macro.members >= macros[moved[0]].members;
            int found = swaps ? NONE : nearest_slot(macro, origins[n], 1);
            if (found == NONE)
                found = free_slot(macro, row_of(origins[n]) + down, column_of(origins[n]) + across);
            if (found == NONE) found = nearest_slot(macro, origins[n], 2);
            if (found == NONE) return n;
            put(moved[n], found);
        }
        return moved.size();
    }

    // Moves a macro to a tile, if that raises the cost by less than `allowed`.
    void try_move(int index, int row, int column, float allowed) {
        Macro& macro = macros[index];
        int origin = macro.slot, slot = free_slot(macro, row, column);
        moved.assign(1, index);
        macro.moving = true;

        // The macro is first moved alone, since the others' costs seldom make up for much.
        float before = cost_of_moved();
        macro.slot = slot == NONE ? slot_at(row, column) : slot;
        float alone = cost_of_moved() - before;
        macro.slot = origin;
        if (slot != NONE) {
            if (alone < allowed) lift(index), put(index, slot);
        } else if (alone < allowed + macro.members) {
            slot = slot_at(row, column) + below(TILE_SLOTS) / macro.alignment * macro.alignment;
            if (gather_displaced(macro, slot)) try_exchange(slot, allowed);
        }
        for (int each : moved) macros[each].moving = false;
    }

    void try_exchange(int slot, float allowed) {
        std::stable_sort(moved.begin() + 1, moved.end(),
                         [&](int a, int b) { return macros[a].members > macros[b].members; });
        float before = cost_of_moved();
        origins.clear();
        for (int each : moved) origins.push_back(macros[each].slot), lift(each);
        size_t placed = put_moved(slot);
        if (placed == moved.size() && cost_of_moved() - before < allowed) return;
        for (size_t n = 0; n < placed; n++) lift(moved[n]);
        for (size_t n = 0; n < moved.size(); n++) put(moved[n], origins[n]);
    }

    void try_random_move(int index, float temperature, int reach) {
        const Macro& macro = macros[index];
        int row = row_of(macro.slot), column = column_of(macro.slot);
        if (macro.site != LOGIC) {  // its sites are far apart
            for (int tries = 0; tries < 200; tries++) {
                int down = below(4) ? 0 : within(24), across = within(12);
                if (!has_site(macro, row + down, column + across)) continue;
                row += down, column += across;
                break;
            }
        } else if (macro.edges && macro.members <= 2 && below(4) == 0) {  // towards a neighbour
            const Edge& edge = edges[macro.first_edge + below(macro.edges)];
            int there = macros[edge.other].slot + edge.other_offset;
            row = row_of(there) + within(1), column = column_of(there) + within(1);
        } else {
            int far = 1 + below(reach);
            row += within(far), column += within(far);
        }
        bool stays = slot_at(row, column) == macro.slot - macro.slot % TILE_SLOTS;
        if (stays || !has_site(macro, row, column)) return;
        try_move(index, row, column, -temperature * std::log((random() + 1.f) * 0x1p-32f));
    }
};

}  // namespace

#define EXPORT extern "C" __attribute__((visibility("default")))

// Sets `through` to the delay of the longest path through each connection.
EXPORT void analyse(int nodes, const float* launches, int arc_count, const Arc* arcs,
                    int connections, const float* delays, float* through) {
    std::vector<float> before(launches, launches + nodes), after(nodes, -INFINITY);
    for (const Arc* arc = arcs; arc < arcs + arc_count; arc++)
        if (arc->end != NONE)
            before[arc->end] =
                std::max(before[arc->end], before[arc->start] + delays[arc->connection] + arc->ns);
    std::fill(through, through + connections, -INFINITY);
    for (const Arc* arc = arcs + arc_count; arc-- > arcs;) {
        float rest = delays[arc->connection] + arc->ns + (arc->end == NONE ? 0 : after[arc->end]);
        after[arc->start] = std::max(after[arc->start], rest);
        through[arc->connection] = std::max(through[arc->connection], before[arc->start] + rest);
    }
}

EXPORT Annealer* create(int rows, const uint8_t* sites, const float* delays, int macro_count,
                        const int* macro_sites, const int* alignments, const int* first_members,
                        const Member* members, int connections, const Ends* ends, int seed) {
    auto* self = new Annealer{rows, std::vector<Tile>(rows * ROW_TILES)};
    self->state = seed;
    for (int n = 0; n < rows * ROW_TILES; n++) self->tiles[n].site = sites[n];
    self->delays.assign(delays, delays + ROW_TILES * ROW_TILES);
    self->members.assign(members, members + first_members[macro_count]);
    std::vector<std::vector<int>> touching(macro_count);
    for (int n = 0; n < connections; n++)
        if (ends[n].driver != ends[n].sink)
            touching[ends[n].driver].push_back(n), touching[ends[n].sink].push_back(n);
    for (int n = 0; n < macro_count; n++) {
        self->macros.push_back({0, macro_sites[n], alignments[n], first_members[n],
                                first_members[n + 1] - first_members[n], int(self->edges.size()),
                                int(touching[n].size()), false});
        for (int connection : touching[n]) {
            Ends x = ends[connection];
            if (x.sink == n) std::swap(x.driver, x.sink), std::swap(x.driver_offset, x.sink_offset);
            self->edges.push_back({x.sink, int16_t(x.driver_offset), int16_t(x.sink_offset)});
            self->connections.push_back(connection);
        }
    }
    return self;
}

EXPORT void destroy(Annealer* self) { delete self; }

// Gives each macro in turn the legal slot nearest to the one in `slots`. Says if all found one.
EXPORT int legalise(Annealer* self, const int* order, int* slots) {
    for (size_t n = 0; n < self->macros.size(); n++) {
        int index = order[n];
        if (self->macros[index].site != FIXED)
            slots[index] = self->nearest_slot(self->macros[index], slots[index], 2 * ROW_TILES);
        if (slots[index] == NONE) return false;
        self->put(index, slots[index]);
    }
    return true;
}

// Tries `moves` moves of each macro in turn, and updates `slots`.
EXPORT void anneal(Annealer* self, const Weights* weights, const int* moves, float temperature,
                   int reach, int* slots) {
    for (size_t n = 0; n < self->edges.size(); n++)
        self->edges[n].weights = weights[self->connections[n]];
    for (size_t n = 0; n < self->macros.size(); n++)
        for (int move = 0; move < moves[n]; move++) self->try_random_move(n, temperature, reach);
    for (size_t n = 0; n < self->macros.size(); n++) slots[n] = self->macros[n].slot;
}
