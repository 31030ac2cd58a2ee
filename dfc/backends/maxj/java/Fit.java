package dfe;

/** How an exact result is fitted to a fixed-point type. Ties go up. The first two wrap. */
enum Fit {
    FLOOR(false, false),
    NEAREST(true, false),
    FLOOR_SATURATE(false, true),
    NEAREST_SATURATE(true, true);

    final boolean nearest;
    final boolean saturate;

    Fit(boolean nearest, boolean saturate) {
        this.nearest = nearest;
        this.saturate = saturate;
    }
}
