"""What the reference and the native engine share: SIMD code for a step, run on all cores."""
