"""Estimates that draw on the neighbouring planes of a time-lapse, volume, video or burst."""

#: A plane's result depends on this many planes on each side of it, and on no others.
REACH = 4
