"""A signature that also tells the front end which launch it is translating for."""

from __future__ import annotations

from lanewise.ir.signature import Signature


class LaunchSignature(Signature):
    """A translation may rely on facts about the words. `Translation.suits` tests other launches."""

    words: bytes | None = None
    #: Whether code may be made for the exact length of a short axis, if only for speed.
    may_specialise = True

    @classmethod
    def of(
        cls, signature: Signature, words: bytes | None, may_specialise: bool = True
    ) -> LaunchSignature:
        new = cls(*signature)
        new.words, new.may_specialise = words, may_specialise
        return new

    def __eq__(self, other: object) -> bool:
        return super().__eq__(other) is True and self.words == getattr(other, "words", None)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = Signature.__hash__
