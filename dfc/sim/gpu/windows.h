/* Table look-ups for Intel's OpenCL runtime, where the threads of a sub-group are the lanes of a
   processor's vector and a gather is slow. Neighbouring cells are mostly in similar states, so the
   lanes load one window of consecutive rows, and each picks its own by a permutation.
   Every thread of a sub-group must make each call. */

INLINE u32 window_start(u32 row) {
    const u32 middle = get_max_sub_group_size() / 2;
    return sub_group_broadcast(row, middle) - middle;
}

INLINE u32 window_entry(GLOBAL const u8 *table, u32 start, u32 row) {
    GLOBAL const u32 *column = (GLOBAL const u32 *)table;
    const u32 size = get_max_sub_group_size(), place = row - start;
    const u32 window = intel_sub_group_block_read(column + (s32)start);
    u32 entry = intel_sub_group_shuffle(window, place & (size - 1));
    if (__builtin_expect(place >= size, 0)) entry = column[(s32)row];
    return entry;
}
