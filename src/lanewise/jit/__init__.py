"""The decorators, the variants of a kernel, and the way from a call to a device."""
