"""How long a response waits, and for what."""

from math import inf


class Timing:
    def __init__(
        self,
        has_encoder: bool,
        keep_alive: float | None = 15.0,
        send_timeout: float | None = 60.0,
        head_timeout: float | None = None,
        finish_at_shutdown: bool | None = None,
    ) -> None:
        self.keep_alive = inf if keep_alive is None else seconds("keep_alive", keep_alive)
        self.send_timeout = inf if send_timeout is None else seconds("send_timeout", send_timeout)
        # A model may think for long before its first token, and a feed's reader wants its "open".
        self.head_timeout = 10.0 if has_encoder else 1.0
        if head_timeout is not None:
            self.head_timeout = head_timeout and seconds("head_timeout", head_timeout)
        self.finish_at_shutdown = has_encoder if finish_at_shutdown is None else finish_at_shutdown

    def patience(self, has_head: bool, is_sending: bool) -> float:
        """How long things may stay as they are."""
        if is_sending:
            return self.send_timeout
        return self.keep_alive if has_head else self.head_timeout

    def next_look(self, time_left: float) -> float:
        """A send that begins or ends wakes nobody, so look again before its time could be up."""
        return min(time_left, self.keep_alive, self.send_timeout)


def seconds(name: str, value: float) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not value > 0:
        raise ValueError(f"{name} must be a number of seconds above 0, not {value!r}")
    return value
