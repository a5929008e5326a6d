"""This package carries out `build.define`: it finds macros and constants in C, C++ and CUDA, and sets their values."""
