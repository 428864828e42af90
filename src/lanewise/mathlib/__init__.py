"""Library functions written in the kernel language: math, random numbers and collectives."""
