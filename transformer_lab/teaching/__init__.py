"""Tools for instructors: hand out assignments, and grade what comes back.

assign:  assignments (what is set) -> handouts (its notebooks) -> release
grade:   submissions, roster (whose files) -> answers (what is in them)
         -> assessment, autograder -> gradebook (the sheet) -> uploads, review
Students' code runs only in a `kernel`, under the `supervisor`, in a `sandbox`.
"""

from transformer_lab.teaching.grading import grade
from transformer_lab.teaching.release import assign

__all__ = ["assign", "grade"]
