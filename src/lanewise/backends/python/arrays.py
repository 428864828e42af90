"""Views of NumPy arrays whose elements are used as in a compiled kernel."""

from __future__ import annotations

from typing import Any

import numpy as np

from lanewise.language.scalars import cast


def for_kernel(value: Any) -> Any:
    """`value`, or a view of it if a kernel's rules for it are not NumPy's."""
    if not isinstance(value, np.ndarray | np.void):
        return value
    if value.dtype.names:  # so that `p.x` is `p["x"]`
        return value.view(np.recarray if value.ndim else np.dtype((np.record, value.dtype)))
    return value.view(_Integers) if value.dtype.kind in "iu" else value


class _Integers(np.ndarray):
    """A store wraps an integer and saturates a float. Otherwise this is a plain array."""

    def __setitem__(self, index: Any, value: Any) -> None:
        super().__setitem__(index, self._converted(value))

    def _converted(self, value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(self._converted, value))
        return value if type(value) is self.dtype.type else cast(value, self.dtype)

    def __repr__(self) -> str:
        return repr(np.asarray(self))

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return np.asarray(array)[()] if return_scalar else array
