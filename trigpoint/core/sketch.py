"""A small summary of a check's items, from which their overlap with another window's can be told."""

from trigpoint.core.shape import Shape


class Sketch(Shape):
    """No row or id can be read from it."""

    method: str
    """Named and versioned; sketches of different methods say nothing about each other."""
