"""One student's marks, and how they are put into words."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from transformer_lab.checking import Report
from transformer_lab.teaching.answers import Work
from transformer_lab.teaching.assignments import Assignment
from transformer_lab.teaching.sheets import number, printable
from transformer_lab.teaching.submissions import Submission

LONGEST_NOTE = 240
MOST_FAULTS = 5  # in the notes; the feedback has them all


@dataclass
class Grade:
    """Its dictionaries go by question, with "points" standing for the sum."""

    handed_in: Submission
    assignment: Assignment
    faults: list[str]  # files that were not marked, and why
    works: list[Work] = field(default_factory=list)  # those that were
    reports: dict[str, Report] = field(default_factory=dict)
    written: dict[str, str] = field(default_factory=dict)
    digests: dict[str, str] = field(default_factory=dict)  # of the answers
    doubts: dict[str, str] = field(default_factory=dict)  # a hand mark ends it
    by_hand: dict[str, float] = field(default_factory=dict)
    comments: dict[str, str] = field(default_factory=dict)
    adjustment: str = ""  # such as -1, or -10%

    @property
    def submission(self) -> str:
        return self.handed_in.label

    @property
    def chapter(self) -> str:
        return self.assignment.title

    @property
    def earned(self) -> dict[str, float]:
        """Each question's points by the autograder alone."""
        worth = {q.name: q.points for q in self.assignment.questions}
        return {n: worth[n] * bool(self.reports.get(n)) for n in worth}

    @property
    def marks(self) -> dict[str, float | None]:
        """Each question's points: None for one that awaits the instructor."""
        return {
            name: self.by_hand.get(name, None if name in self.doubts else mark)
            for name, mark in self.earned.items()
        }

    def total(self, practice: bool) -> tuple[float, float]:
        """The points earned and possible, in the practice or in the mark."""
        questions, marks = self.assignment.questions, self.marks
        chosen = [q for q in questions if q.practice == practice]
        earned = sum(marks[q.name] or 0 for q in chosen)
        return earned, sum(q.points for q in chosen)

    @property
    def points(self) -> float:
        total, change = self.total(False)[0], self.adjustment
        unit = total / 100 if change.endswith("%") else 1
        total += unit * (number(change.removesuffix("%")) or 0)
        return self.by_hand.get("points", max(total, 0))

    @property
    def possible(self) -> float:
        return self.total(False)[1]

    @property
    def finished(self) -> bool:
        return not self.attention()

    def attention(self) -> str:
        """Why we are not sure of this mark, if we are not."""
        most = self.assignment.counted | {"points": self.possible}
        reasons = defaultdict(list)
        for name in ["points"] if "points" in self.by_hand else most:
            mark = self.by_hand.get(name)
            if mark is None and name in self.doubts:
                reasons[self.doubts[name]].append(name)
            elif mark is not None and not 0 <= mark <= most[name]:
                outside = f"your {mark:g} is outside 0 to {most[name]:g}"
                reasons[outside].append(name)
        return " | ".join(f"{', '.join(n)}: {r}" for r, n in reasons.items())

    def notes(self) -> str:
        notes = [n[: 2 * LONGEST_NOTE] for n in self.faults[:MOST_FAULTS]]
        if self.faults[MOST_FAULTS:]:
            notes.append(f"and {len(self.faults) - MOST_FAULTS:,} more files")
        for name, report in self.reports.items():
            if not report.passed:
                verdict = report.message.partition("\n\n")[0]
                verdict = verdict.replace("Not yet. ", "")[:LONGEST_NOTE]
                verdict = re.sub("^Not attempted.*", "not attempted", verdict)
                notes.append(f"{name}: {report.mistake or verdict}")
        return " | ".join(notes)

    def feedback(self) -> str:
        head = f"{self.submission}\n{self.chapter}: "
        head += f"{self.points:g} of {self.possible:g} points"
        head += "" if self.finished else " so far. This mark is not final."
        if self.adjustment and "points" not in self.by_hand:
            head += f"\nThis includes an adjustment of {self.adjustment}."
        earned, possible = self.total(True)
        if possible:
            head += f"\nPractice, counted apart: {earned:g} of {possible:g}"
        parts = [head, self.comments.get("points"), *self.faults]
        for q in self.assignment.questions:
            heading = f"{q.name}: not marked yet"
            if (mark := self.marks[q.name]) is not None:
                heading = f"{q.name}: {mark:g} of {q.points:g}"
            heading += ", as practice" * q.practice
            lines = [heading, "-" * len(heading), self.comments.get(q.name)]
            if q.name in self.reports:
                if q.name in self.by_hand:
                    lines.append("Your instructor set this mark.")
                lines.append(self.reports[q.name].message)
            parts.append("\n".join(filter(None, lines)))
        return printable("\n\n".join(filter(None, parts))) + "\n"
