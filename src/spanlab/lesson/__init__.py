"""What the lesson notebook calls. It needs no network, corpus or model, and imports no torch."""

from spanlab.lesson.exercises import check
from spanlab.lesson.material import figure, pieces, table
from spanlab.lesson.toys import Cutter, Flipper

__all__ = ["Cutter", "Flipper", "check", "figure", "pieces", "table"]
