"""Just-in-time compilation: writing LLVM IR, and turning it into machine code."""
