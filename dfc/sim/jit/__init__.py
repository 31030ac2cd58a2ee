"""What the compiled engines share: writing LLVM IR, compiling it, and stepping a tissue."""
