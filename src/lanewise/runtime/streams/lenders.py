"""What another library must hear before its memory is written. So far that is only PyTorch."""

from __future__ import annotations

import sys
from collections.abc import Iterable

from lanewise.errors import LaunchError
from lanewise.runtime.tasks import Loan

_modules = sys.modules


def before_writes(loans: Iterable[Loan]) -> None:
    """Tells autograd that tensors change, as PyTorch's own in-place operations do.

    A backward pass that needs the old values then raises, and does not use the new ones.
    """
    if (torch := _modules.get("torch")) is None:
        return
    for lender, name in loans:
        if not isinstance(lender, torch.Tensor):
            continue
        if lender.requires_grad and torch.is_grad_enabled():
            whole = lender if lender._base is None else lender._base
            if whole.grad_fn is not None:
                raise LaunchError(
                    f"{name} would be written, and it is a result whose gradient PyTorch is "
                    "tracking, so that gradient would be wrong",
                    help="write into a new tensor inside a `torch.autograd.Function`, or pass "
                    "`tensor.detach().clone()` if no gradient is to flow through it",
                )
        torch._C._increment_version((lender,))
