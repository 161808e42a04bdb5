"""Image files: formats, one file and many files."""
