"""Whether a tool call may be run. The decoder, `Reply` and the encoders all ask this one judge.

A call that runs with the wrong arguments is the worst thing that we can cause, and a call that was
cut off often looks fine. So the verdict rests on three things.

**The shape of its text** is "valid" JSON, "invalid", or "undecided" if it would look the same had
it been cut off: no text, a bare number, or a custom call's free text.

**Its standing** is what was learned beside the text. It starts as "sound", and is then the reason
of its last correction. A correction travels as an `Extra`, so stored events give the same verdict.

**The end of the reply** is clean if it shows that the model ended its calls itself.

    standing      what happened                            valid  undecided     invalid
    sound         nothing                                  yes    if clean end  no
    replaced      the format restated the arguments        yes    if clean end  no
    complete      the format vouched for them              yes    yes           no
    unfinished    something says that they were cut        no     no            no
    extended      other text came after their end          no     no            no
    contradicted  its end had other ones than its deltas   no     no            no
    damaged       a payload was lost while they were open  no     no            no
    withdrawn     it must not run, and is not listed       no     no            no

"withdrawn" is final, and "damaged" gives way only to that: what was lost may have been the very
payload that told which call a restatement means.

While a call is decoded it also has a `Life`, which says what its next text means:

    life      it has had           text then
    unnamed   nothing              is held, since some servers send the name last
    named     a name               starts it; until then the name may come in pieces
    open      its ToolCallStart    is a delta
    ended     its ToolCallEnd      adds nothing if it restates the arguments, else overruns
    overrun   text after its end   is a delta, and only a restatement can mend the call
"""

import json
from typing import Literal, get_args

from ..._messages import parse_json
from .items import Extra
from .json import check_depth, encodable
from .tool_call import parse_arguments, unwrapped

Shape = Literal["valid", "invalid", "undecided"]
Correction = Literal[
    "replaced", "complete", "unfinished", "extended", "contradicted", "damaged", "withdrawn"
]
Life = Literal["unnamed", "named", "open", "ended", "overrun"]

CORRECTION = "tool_call_correction"  # the kind of the `Extra`
LATE_ID = "tool_call_id"  # and of the one for an id that came after its call had started


class Judge:
    """One call's text and standing. It parses the text only when asked, and then once."""

    __slots__ = ("_fingerprint", "_shape", "clean_end", "custom", "data", "standing")

    def __init__(self, custom: bool, text: str = "") -> None:
        self.custom = custom
        self.standing: Correction | Literal["sound"] = "sound"
        self.clean_end = False
        self.data = bytearray()  # a list of small pieces would take many times their size
        self._shape: Shape | None = None
        self._fingerprint: int | None = None
        self.add(text)

    @property
    def text(self) -> str:
        return self.data.decode("utf-8", "surrogatepass")

    @property
    def shape(self) -> Shape:
        self._shape = self._shape or _shape_of(self.text, self.custom)
        return self._shape

    @property
    def is_doubted(self) -> bool:
        return self.standing not in ("sound", "replaced", "complete")

    @property
    def may_be_complete(self) -> bool:
        """It is, or would be under a clean end."""
        return not self.is_doubted and self.shape != "invalid"

    @property
    def complete(self) -> bool:
        vouched = self.clean_end or self.standing == "complete"
        return self.may_be_complete and (self.shape == "valid" or vouched)

    def add(self, text: str) -> bytes:
        """Append to the text, and return what that added to `data`."""
        added = text.encode("utf-8", "surrogatepass")
        self.data += added
        self._shape = self._fingerprint = None
        return added

    def replace(self, text: str) -> None:
        self.data.clear()
        self.add(text)

    def forget_text(self) -> None:
        """Free the text of a call that has ended. The verdict and the fingerprint stay."""
        self._shape, self._fingerprint = self.shape, self.fingerprint()
        self.data.clear()

    def correct(self, reason: Correction) -> None:
        if reason == "withdrawn" or self.standing not in ("damaged", "withdrawn"):
            self.standing = reason

    def fingerprint(self) -> int:
        """Equal for equal arguments, however they are spelled, so the text need not be kept."""
        if self._fingerprint is None:
            text = encodable(self.text)
            if not self.custom and self.shape != "invalid":
                text = json.dumps(parse_arguments(text), sort_keys=True)
            self._fingerprint = hash(text)
        return self._fingerprint


def _shape_of(arguments: str, custom: bool) -> Shape:
    text = unwrapped(arguments).strip()
    if custom or not text:
        return "undecided"
    if text[0] == "{" and text[-1] != "}":
        return "invalid"  # without parsing, for a caller who asks after every fragment
    try:
        check_depth(text, parse_json(text))
    except ValueError:
        return "invalid"
    return "undecided" if text[-1].isdigit() else "valid"


def correction(index: int, reason: Correction, choice: int, **more: str) -> Extra:
    return Extra(CORRECTION, {"index": index, "reason": reason, **more}, choice)


def correction_in(extra: Extra) -> tuple[int, Correction, str] | None:
    """The call's index, the reason and any new arguments. One that is unclear is "unfinished"."""
    match extra.data:
        case {"index": int(index), "reason": str(word)} if extra.kind == CORRECTION:
            reason: Correction = next((r for r in get_args(Correction) if r == word), "unfinished")
            arguments = str(extra.data.get("arguments") or "")
            return index, reason if arguments or reason != "replaced" else "unfinished", arguments
    return None


def late_id_in(extra: Extra) -> tuple[int, str] | None:
    match extra.data:
        case {"index": int(index), "id": str(id)} if extra.kind == LATE_ID:
            return index, id
    return None
