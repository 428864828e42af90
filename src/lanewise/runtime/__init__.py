"""Devices, arrays, queues, the compile cache, and the protocol that back ends fill in."""
