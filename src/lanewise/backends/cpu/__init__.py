"""The CPU back end: one work-item per SIMD lane, one work-group per thread."""
