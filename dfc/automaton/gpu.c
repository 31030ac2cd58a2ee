/* The automaton's rules, with one thread for each point. REST and THREADS are defined before this.

   A firing point only leaves offers, and each point takes up the best of its own in the next
   launch. So one launch ends a step and begins the next, and no order of threads matters. */

/* If `ends`, it ends a step, whose offers are in `offered`. Unless `begins` is 0, it then begins
   the step of that number, counted from 1, and leaves its offers in `offers`. */
KERNEL(THREADS, 1) take_step(
    GLOBAL s16 *RESTRICT timers, GLOBAL u32 *RESTRICT offered, GLOBAL u32 *RESTRICT offers,
    GLOBAL u32 *RESTRICT first_fired, GLOBAL const s64 *RESTRICT starts,
    GLOBAL const s32 *RESTRICT neighbours, GLOBAL const s16 *RESTRICT delays,
    s64 points, s64 span, s64 ends, s64 begins
) {
    const s32 point = GLOBAL_THREAD(THREADS);
    if (point >= points) return;
    s32 timer = timers[point];
    if (ends) {
        /* As unsigned numbers, excited timers come first, then resting, then waiting ones. */
        const u32 offer = offered[point], own = (u16)timer;
        if (offer) offered[point] = 0;
        if (own > span && offer > own) timer = (s16)offer;
        if (timer < REST) timers[point] = ++timer;
    }
    if (!begins || timer) return;
    if (!first_fired[point]) first_fired[point] = (u32)begins;
    for (s64 edge = starts[point]; edge < starts[point + 1]; edge++)
        ATOMIC_MAX(offers + neighbours[edge], (u32)(u16)-delays[edge]);
}

/* Sets the timers of the listed points from `first` until before `end` to 0. */
KERNEL(THREADS, 1) excite(GLOBAL s16 *timers, GLOBAL const s32 *listed, s64 first, s64 end) {
    const s64 index = first + GLOBAL_THREAD(THREADS);
    if (index < end) timers[listed[index]] = 0;
}
