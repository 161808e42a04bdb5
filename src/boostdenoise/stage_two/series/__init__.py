"""Estimates that draw on the neighbouring planes of a time-lapse, volume, video or burst."""

#: A plane is averaged with this many on each side, or with more of one side near a series' end.
REACH = 4
