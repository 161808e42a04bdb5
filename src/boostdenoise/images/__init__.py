"""Images as users hold them: array forms, colour, tiles and files."""
