"""Facts that the translation of a host loop leaves in its kernel, for the code that launches it."""

from __future__ import annotations

from typing import TypeVar

from lanewise.ir import nodes as ir

_NoteT = TypeVar("_NoteT", bound="Note")


class Note:
    """One such fact. The kernel holds it as the `render` of an error site that no op uses."""

    def __call__(self) -> str:
        return ""


def notes_in(kernel: ir.Kernel, cls: type[_NoteT]) -> list[_NoteT]:
    return [site.render for site in kernel.sites if isinstance(site.render, cls)]


def with_note(kernel: ir.Kernel, note: Note) -> ir.Kernel:
    return kernel._replace(sites=(*kernel.sites, ir.Site(None, (), note)))
