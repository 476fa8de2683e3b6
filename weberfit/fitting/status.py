"""How a fit ended."""

from enum import StrEnum
from typing import NamedTuple

UNSURE = (
    "the model fits so badly that only rare noise explains the choices, and the evidence may be "
    "too low by more than its error"
)


class Outcome(StrEnum):
    """`CAPPED` has numbers, but less precise than asked or of unsure error. `FAILED` has none."""

    OK = "ok"
    CAPPED = "capped"
    FAILED = "failed"


class Status(NamedTuple):
    """An outcome with its reason. Tables and saved files hold its text, `capped: ...`."""

    outcome: Outcome
    reason: str = ""

    @classmethod
    def read(cls, text: str) -> "Status":
        """The reverse of `str`."""
        outcome, _, reason = text.partition(": ")
        return cls(Outcome(outcome), reason)

    def __str__(self) -> str:
        return f"{self.outcome}: {self.reason}" if self.reason else str(self.outcome)
