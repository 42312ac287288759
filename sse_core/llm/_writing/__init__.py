"""Events to bytes: the rules that every format's writer shares."""
