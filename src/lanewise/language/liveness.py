"""What library code may know about the work-items around it."""


def items_may_return() -> bool:
    """Whether a work-item may have left the kernel. Compiled code knows this as a constant."""
    return True
