"""Stage two: adapt, estimate and combine; and the method as published."""
