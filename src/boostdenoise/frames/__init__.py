"""A call's images on their way through stage two, as grey or RGB frames."""
