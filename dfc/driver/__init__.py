"""The driver: it runs the compiler's stages, and gives the designs that users run, build and save.

Compiling    api (`dfc.compile`), options/, compiler (read it first), sizing, fitting
Its output   hardware, saved_target, accuracy_record, and designs/, which wrap them
Using one    engines/, running/, check, automaton
On disk      folder/, report/
"""
