"""From a kernel's IR to that of its backward kernel: `structure`, `activity`, then `reverse`."""
