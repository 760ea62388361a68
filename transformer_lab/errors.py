"""What users are meant to read when something goes wrong."""


class LabError(Exception):
    """Something the user can put right. The message says what and how."""


class Diverged(LabError):
    """Training stopped because the loss was no longer a finite number."""


class CutShort(UserWarning):
    """A translation reached its length limit before the model ended it."""

    def __init__(self, number: int) -> None:
        super().__init__(number)
        self.number = number

    def __str__(self) -> str:
        return (
            f"The translation of sentence {self.number} was cut short at its "
            "length limit. The model may be looping."
        )
