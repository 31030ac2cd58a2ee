/* Kernels that serve every tissue. Each works on several columns, which a table describes. */

#define THREADS 64
#define EACH 16 /* entries for a thread of find_not_finite */

INLINE void copy_entry(GLOBAL u8 *to, GLOBAL const u8 *from, s64 size) {
    if (size == 4) {
        *(GLOBAL u32 *)to = *(GLOBAL const u32 *)from;
    } else if (size % 8 == 0) {
        for (s64 i = 0; i < size / 8; i++) ((GLOBAL u64 *)to)[i] = ((GLOBAL const u64 *)from)[i];
    } else {
        for (s64 i = 0; i < size; i++) to[i] = from[i];
    }
}

/* Gathers some slots of each column into a row of its array in `rows`, or scatters them back.
   The table has four words for a column: whether it is an output, its offset, the bytes of an
   entry, and the offset of its array. Without `listed`, the slots are all, in order. */
KERNEL(THREADS, 1) move_entries(
    GLOBAL u8 *states, GLOBAL u8 *outputs, GLOBAL u8 *rows, GLOBAL const s64 *table,
    GLOBAL const s32 *slots, s64 columns, s64 count, s64 listed, s64 row, s64 scatter
) {
    GLOBAL const s64 *column = table + 4 * (GROUP % (s32)columns);
    const s64 place = (s64)(GROUP / (s32)columns) * THREADS + THREAD, size = column[2];
    if (place >= count) return;
    const s64 slot = listed ? slots[place] : place;
    GLOBAL u8 *entry = (column[0] ? outputs : states) + column[1] + slot * size;
    GLOBAL u8 *copy = rows + column[3] + (row * count + place) * size;
    copy_entry(scatter ? entry : copy, scatter ? copy : entry, size);
}

INLINE u64 word_of(GLOBAL const u8 *entry, s64 size, s64 word) {
    if (size >= 8) return ((GLOBAL const u64 *)entry)[word];
    return size == 4 ? *(GLOBAL const u32 *)entry : size == 2 ? *(GLOBAL const u16 *)entry : *entry;
}

/* Sets a column's word of `found` if the exponent of some entry is all ones. The table has six
   words for a column: its offset, the bytes of an entry, and then the place and the mask of the
   first and of the last 64-bit word that hold part of the exponent. */
KERNEL(THREADS, 1) find_not_finite(
    GLOBAL const u8 *states, GLOBAL const s64 *table, GLOBAL u32 *found, s64 columns, s64 count
) {
    const s32 number = GROUP % (s32)columns;
    GLOBAL const s64 *column = table + 6 * number;
    const s64 first = (s64)(GROUP / (s32)columns) * THREADS * EACH + THREAD, size = column[1];
    bool any = false;
    for (s32 i = 0; i < EACH; i++) {
        const s64 slot = first + i * THREADS < count ? first + i * THREADS : count - 1;
        GLOBAL const u8 *entry = states + column[0] + slot * size;
        const u64 low = ~word_of(entry, size, column[2]) & (u64)column[3];
        any |= !(low | (~word_of(entry, size, column[4]) & (u64)column[5]));
    }
    if (any) found[number] = 1;
}
