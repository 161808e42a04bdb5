"""A user's array as frames on the unit scale, and back again."""
