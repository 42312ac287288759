"""All that a dialect may say."""

from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from ..._model.budget import RECORD, Budget, size_of
from ..._model.finish import is_clean, neutral_reason
from ..._model.items import DELTAS, Done, Error, Extra, PartKind, StreamItem, StreamStart, mended
from ..._model.json import JsonObject, has_content, sendable
from ..._model.judge import CORRECTION, LATE_ID, Correction, Judge
from ..filters import TextFilter, ThinkTags
from ..filters.surrogates import SurrogateFilter
from .calls import Calls, Losses
from .draft import Call, Draft, Ending
from .finish import Reasons
from .fragments import Fragment, Fragments
from .output import Output
from .usage import UsageLedger

if TYPE_CHECKING:
    from ..filters.text_tools.filter import TextTools


class Parts:
    """Takes parts, and appends their items to the caller's `queue`."""

    def __init__(
        self,
        queue: deque[StreamItem],
        limit: int,
        think_tags: ThinkTags,
        keep_output: bool,
        text_tools: object,
    ) -> None:
        self.keep_output = keep_output
        self.origin: str | None = None
        self.expects_reason = False  # the format always gives a finish reason
        self.output = Output(queue, direct=not keep_output)
        self._budget = Budget(limit)
        self.usage = UsageLedger(self._budget)
        self.reasons = Reasons(self._budget)
        self.lost = Losses()
        self._kept: list[Draft] = []  # the parts of choice 0, with keep_output
        self._runs: dict[int, Draft] = {}
        self._calls: dict[int, Calls] = {}
        self._fragments: dict[int, Fragments] = {}
        self._filters: list[TextFilter[Draft]] = []  # in the order of the flow
        self._say: Callable[[Draft, PartKind, str], None] = self.output.text
        self._mends = False
        self._has_other = False
        self._markup: TextTools[Draft] | None = None
        if text_tools is not None:
            from ..filters.text_tools import filter

            self._markup = filter.TextTools(
                self._say, self, text_tools, self._budget.spend, keep_output
            )
            self._filters.append(self._markup)  # it has a shortcut of its own, so the bypass stays
            self._say = self._markup.say
        if think_tags:
            from ..filters.think_tags import ThinkTagSplitter

            self._add_filter(
                splitter := ThinkTagSplitter(self._say, think_tags, self._budget.spend)
            )
            self.output.think_tags = splitter.tags

    # What a dialect says of the reply.

    def identify(self, id: str | None, model: str | None, start: bool = False) -> None:
        """The reply starts with its first content, or now if `start`."""
        if self.output.state == "waiting":
            known = self.output.opening
            self.output.opening = StreamStart(id or known.id, model or known.model)
            if start:
                self.output.start()

    def begin(self, id: str | None, model: str | None) -> Error | None:
        """The format's opening payload. After content, a new id is a second reply."""
        known = self.output.opening
        if self.has_content and id and known.id and id != known.id:
            return Error("malformed", "a second reply began inside this one")
        self.output.opening = replace(known, id=id or known.id)
        self.identify(id, model, start=True)
        return None

    def extra(self, kind: str, data: Any, choice: int = 0) -> None:
        if data and has_content(data):
            # A field of the provider's must not pass for our own word.
            is_ours = kind in (CORRECTION, LATE_ID)
            self.pass_on(Extra(f"provider_{kind}" if is_ours else kind, data, choice))

    def pass_on(self, extra: Extra) -> None:
        # A copy if the turn may share it, since the user may change what they are handed.
        self.output.emit(mended(extra) if self.keep_output or self._mends else extra)

    def finish(
        self, word: str | None, choice: int = 0, detail: str = "", neutral: str | None = None
    ) -> None:
        """`neutral` is for a word that means something else here than in the common table."""
        reason = neutral or (word and neutral_reason(word))
        self.reasons.add(choice, reason, word, detail)
        if reason and choice in self._calls:
            self._calls[choice].start()

    # What it says of a part. The `Draft` itself takes native fields.

    def open(self, kind: PartKind, label: JsonObject | None = None, choice: int = 0) -> Draft:
        """Begin a part that has borders in its format. With no `label`, begin a loose one."""
        part = Draft(kind, choice, self.origin, self._budget, self.keep_output)
        part.loose, part.label = label is None, label or {}
        part.charge(size_of(label))
        self._has_other |= kind == "other"
        self._enlist(part)
        return part

    def run(self, kind: PartKind, choice: int = 0, fresh: bool = False) -> Draft:
        """The part for a format that draws no borders: it lasts until another one begins."""
        if fresh or not (run := self._runs.get(choice)) or run.kind != kind:
            run = self._runs[choice] = self.open(kind, None, choice)
        return run

    def running(self, kind: PartKind, choice: int = 0) -> Draft | None:
        run = self._runs.get(choice)
        return run if run and run.kind == kind else None

    def add_part(
        self, kind: PartKind, native: JsonObject, choice: int = 0, text: str = ""
    ) -> Draft:
        """A part that comes in one piece."""
        part = self.open(kind, None, choice)
        part.note(native)
        self.text(part, text)
        self.close(part)
        return part

    def sign(self, native: JsonObject, choice: int = 0) -> None:
        """Add to the running thought. If that has had to end, this follows as an empty one."""
        if run := self.running("reasoning", choice):
            run.grow(native)
        else:
            self.add_late_thought(native, choice)

    def add_late_thought(self, native: JsonObject, choice: int = 0) -> None:
        """It has no text, and does not end the part that is running."""
        part = Draft("reasoning", choice, self.origin, self._budget, self.keep_output)
        part.loose = True
        part.note(native)
        self.output.close(part, late=True)
        if self.keep_output and not choice:
            self._kept.append(part)

    def text(self, part: Draft, text: str) -> None:
        if part.sink and text:
            part.sink(DELTAS[part.kind](text, part.choice))
        elif text:
            self.output.note_content()
            if self.keep_output:
                part.pieces.append(text)
            self._say(part, part.kind, text)

    def close(self, part: Draft) -> None:
        if isinstance(part, Call):
            self._calls[part.choice].close(part)
        else:
            self.output.close(part)

    # What it says of a call.

    def open_call(self, choice: int = 0, custom: bool = False, ending: Ending = "mark") -> Call:
        call = Call("call", choice, self.origin, self._budget, self.keep_output)
        call.judge, call.ending = Judge(custom), ending
        self._enlist(call)
        self._calls_of(choice).open(call)
        return call

    def name(self, call: Call, id: str, name: str, namespace: str = "", now: bool = False) -> None:
        """The call starts with its arguments, or `now` if its name cannot grow."""
        self._calls[call.choice].name(call, id, name, namespace)
        if now:
            self._calls[call.choice].start(call)

    def arguments(self, call: Call, text: str) -> None:
        self._calls[call.choice].add(call, text)
        self._budget.check()

    def fragment(self, fragment: Fragment, choice: int = 0, beside: Call | None = None) -> Call:
        """A piece of some call, in a format that marks neither a call's start nor its end."""
        if choice not in self._fragments:
            calls = self._calls_of(choice)
            self._fragments[choice] = Fragments(calls, self.open_call, choice, self._budget)
        call = self._fragments[choice].add(fragment, beside)
        self._budget.check()
        return call

    def only_open_call(self, choice: int = 0) -> Call | None:
        return self._calls_of(choice).only_open(has_index=True)

    def correct(self, call: Call, reason: Correction, arguments: str = "") -> None:
        """With "replaced", state the arguments in full: only a difference is announced."""
        if reason == "replaced":
            self._calls[call.choice].restate(call, arguments)
        else:
            self._calls[call.choice].correct(call, reason)

    # For the payload stage.

    @property
    def has_content(self) -> bool:
        return self.output.state == "content" or bool(self._calls)

    @property
    def lacks_its_calls(self) -> bool:
        """It stopped for tool calls, and has neither one nor a block that might be one."""
        calls = self._calls[0].all if 0 in self._calls else ()
        has_call = self._has_other or any(call.life != "unnamed" for call in calls)
        return self.reasons.neutral[0] == "tool_calls" and not has_call

    @property
    def has_markup(self) -> bool:
        """Then the text as the wire stated it is not the turn's."""
        return bool(self._markup and self._markup.has_calls)

    def count_unnamed_calls(self) -> None:
        for calls in self._calls.values():
            calls.count_unnamed()

    def check_limit(self) -> None:
        self._budget.check()

    def mend_surrogates(self) -> None:
        """Check all text from now on. Streams that msgspec accepts throughout never pay for it."""
        if not self._mends:
            self._mends = True
            self._add_filter(SurrogateFilter(self._say))

    def end_in_done(self, turn: Callable[[list[Draft]], list[JsonObject] | None]) -> None:
        self.output.start()
        self._flush(done=True)
        reasons = {choice: self._reason_of(choice) for choice in self.reasons.neutral}
        kept = [part for part in self._kept if not isinstance(part, Call) or part.listed]
        if self._markup and self.has_markup:
            texts = [part for part in kept if part.kind == "text"]
            for part, text in zip(
                texts, self._markup.without_markup([p.text for p in texts]), strict=True
            ):
                part.pieces = [text] if text else []
        done = Done(reasons.pop(0), self.reasons.word, self.usage.so_far(), None, reasons or None)
        skipped = self.lost.payloads + self.lost.upstream
        self.output.finish(
            replace(mended(done), output=sendable(turn(kept)), skipped_payloads=skipped)
        )

    def end_in(self, error: Error | None) -> None:
        """Give up all that is held. With no error, there is no terminal event."""
        self._flush(done=False)
        self.output.finish(error and mended(replace(error, usage=self.usage.so_far())))

    def _enlist(self, part: Draft) -> None:
        if run := self._runs.pop(part.choice, None):
            self.output.close(run)
        if self.keep_output and not part.choice:
            self._kept.append(part)

    def _calls_of(self, choice: int) -> Calls:
        if choice not in self._calls:
            self._budget.spend(4 * RECORD)
            self._calls[choice] = Calls(self.output, self._budget, self.lost, self.keep_output)
            if self._markup:
                self._calls[choice].is_in_markup = self._markup.has_arguments_for
        return self._calls[choice]

    def _add_filter(self, stage: TextFilter[Draft]) -> None:
        self._filters.insert(0, stage)
        self._say = stage.say
        self.output.end_bypass()

    def _reason_of(self, choice: int) -> str | None:
        reason = self.reasons.neutral.get(choice)
        calls = self._calls[choice].all if choice in self._calls else ()
        return "tool_calls" if reason == "stop" and any(call.listed for call in calls) else reason

    def _flush(self, done: bool) -> None:
        for stage in self._filters:
            stage.flush()
        for choice, calls in self._calls.items():
            reason = self._reason_of(choice)
            lost_reason = done and self.expects_reason and reason is None
            clean_end = done and is_clean(reason) and not lost_reason
            if self._markup:
                calls.start()
                # A lost payload may have been the one that opened a quotation.
                may_run = clean_end and not (self.lost.payloads or self.lost.upstream)
                self._markup.judge_calls(
                    choice, may_run, [call for call in calls.all if call.listed]
                )
            calls.flush(clean_end, lost_reason)
        for run in self._runs.values():
            self.output.close(run)
