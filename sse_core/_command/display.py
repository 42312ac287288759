"""A reply as text for a terminal, for the command."""

from .._text import escape_controls
from ..llm import (
    ContentDelta,
    Done,
    Error,
    Extra,
    ReasoningDelta,
    RefusalDelta,
    StreamEvent,
    ToolCallDelta,
    ToolCallStart,
    Usage,
)

_DIM, _RESET = "\x1b[2m", "\x1b[0m"


class Display:
    """Gives the text to append for each event. All but the answer is under a label."""

    def __init__(self, colour: bool) -> None:
        self._colour = colour
        self._section: tuple[str, int] | None = None
        self._mid_line = False
        self._calls: dict[tuple[int, int], str] = {}
        self._extras: dict[str, int] = {}

    def render(self, event: StreamEvent) -> str:
        match event:
            case ContentDelta(text, choice):
                return self._show("", choice, text)
            case ReasoningDelta(text, choice):
                return self._show("reasoning", choice, text, dim=True)
            case RefusalDelta(text, choice):
                return self._show("refusal", choice, text)
            case ToolCallStart(index, id, name, choice):
                label = f"tool call {index}: {name}" + (f", id {id}" if id else "")
                self._calls[choice, index] = label
                return self._show(label, choice, "")
            case ToolCallDelta(index, arguments, choice):
                return self._show(self._calls[choice, index], choice, arguments)
            case Extra("tool_call_correction", {"index": index, "reason": reason} as data, choice):
                label = f"{self._calls[choice, index]}, {reason}"
                return self._show(label, choice, data.get("arguments", ""))
            case Extra(kind):
                self._extras[kind] = self._extras.get(kind, 0) + 1
            case Done() | Error():
                return self._summary(event)
        return ""

    def end_line(self) -> str:
        mid_line, self._mid_line = self._mid_line, False
        return "\n" if mid_line else ""

    def _show(self, label: str, choice: int, text: str, dim: bool = False) -> str:
        heading = ""
        if self._section != (label, choice):
            name = f"choice {choice} {label}".strip() if choice else label
            heading = self._gap() + (self._dim(f"[{escape_controls(name)}]") + " " if name else "")
            self._section = (label, choice)
        text = escape_controls(text.replace("\r\n", "\n"))
        self._mid_line = not text.endswith("\n")
        return heading + (self._dim(text) if dim else text)

    def _summary(self, event: Done | Error) -> str:
        notes = [f"extra: {kind} x{number}" for kind, number in self._extras.items()]
        if isinstance(event, Done):
            notes.append(f"finish: {event.finish_reason or 'no reason given'}")
            others = event.other_finish_reasons or {}
            notes += [f"choice {choice} finish: {reason}" for choice, reason in others.items()]
        if event.usage:
            notes.append(f"usage: {_describe(event.usage)}")
        lines = "".join(self._dim(f"[{escape_controls(note)}]") + "\n" for note in notes)
        return self._gap() + lines if lines else self.end_line()

    def _gap(self) -> str:
        return self.end_line() + "\n" if self._section else ""

    def _dim(self, text: str) -> str:
        return f"{_DIM}{text}{_RESET}" if self._colour else text


def _describe(usage: Usage) -> str:
    counts = {
        "input": usage.input_tokens,
        "cached": usage.cached_tokens or None,
        "output": usage.output_tokens,
        "reasoning": usage.reasoning_tokens or None,
    }
    sent = (f"{number} {name}" for name, number in counts.items() if number is not None)
    return ", ".join(sent) + " tokens"
