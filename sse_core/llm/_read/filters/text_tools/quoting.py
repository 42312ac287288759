"""Whether the prose so far leaves us inside a quotation, by Markdown's rules.

Nearly no reply has a head to ask about, so prose is only collected, and read when one shows or much
has gathered. Where Markdown would need the text to come, the answer is yes.
"""

import re

_BATCH = 4096
_PARAGRAPH_END = r"\n[ \t\r]*(?=\n)"
_THOUGHTS = {"<think>": "</think>", "<seed:think>": "</seed:think>", "[THINK]": "[/THINK]"}
_opening = re.compile(
    r"\n[ \t]*(?:(?P<fence>`{3,}(?!`)(?![^\n`]*`)|~{3,})|(?P<block>>)"
    rf"|(?P<thought>{'|'.join(map(re.escape, _THOUGHTS))}))"
    # Each branch starts with a literal, which lets the search skip all other characters.
    r'|`(?P<code>`*)|"(?P<marks>(?<![^\s(\[:]"))|“(?P<curly>)'
).search


class Quoting:
    def __init__(self) -> None:
        self.unread = ["\n"]
        self.room = _BATCH  # for more of it, until `catch_up` is due
        self._end: re.Pattern[str] | None = None  # of the quotation that we are in

    def is_inside(self) -> bool:
        self._read("".join(self.unread))
        self.unread.clear()
        return self._end is not None

    def catch_up(self) -> int:
        """Read all but the last line, and return the size of that."""
        text = "".join(self.unread)
        cut = len(text[: text.rfind("\n") + 1].rstrip())
        self._read(text[:cut])
        self.unread[:] = [text[cut:]]
        self.room = _BATCH + len(text) - cut
        return len(text) - cut

    def _read(self, text: str) -> None:
        position = 0
        while found := (self._end.search if self._end else _opening)(text, position):
            self._end = None if self._end else re.compile(_end_of(found))
            position = found.end()


def _end_of(opening: re.Match[str]) -> str:
    mark = opening[opening.lastgroup or 0]
    match opening.lastgroup:
        case "fence":  # some families' markers follow it with no line break
            return rf"\n[ \t]*{mark[0]}{{{len(mark)},}}[ \t\r]*(?=\n|\Z)"
        case "code":
            same_run = rf"(?<!`)`{{{len(mark) + 1}}}(?!`)"
            return same_run if len(mark) >= 2 else f"{same_run}|{_PARAGRAPH_END}"
        case "marks" | "curly":
            return f'["”]|{_PARAGRAPH_END}'
        case "thought":
            return re.escape(_THOUGHTS[mark])
    return _PARAGRAPH_END
