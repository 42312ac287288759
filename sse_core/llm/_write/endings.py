"""The endings that no client may take for a success, in any format."""

from .._model.finish import is_failure
from .._model.items import Done, Error

CUT = Error("truncated", "the reply is incomplete: it ended with no terminal event")


def failure_in(done: Done) -> Error | None:
    if (word := done.finish_reason) and is_failure(word):
        return Error("provider", f'the reply ended with the reason "{word}"', word, done.usage)
    if done.skipped_payloads:
        problem = f"content is missing; damaged payloads: {done.skipped_payloads}"
        return Error("malformed", problem, usage=done.usage)
    return None
