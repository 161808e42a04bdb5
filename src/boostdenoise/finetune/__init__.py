"""Stage two: the adaptive method, its parts, and the method of the paper."""
