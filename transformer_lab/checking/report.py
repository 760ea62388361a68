"""What `check` hands back, and how it looks in a notebook."""

import re
from dataclasses import dataclass
from html import escape

GREEN, AMBER, GREY = "#2e9e5b", "#d9822b", "#8a8f98"


@dataclass(frozen=True, repr=False)
class Report:
    """The verdict on one answer. It is true when the answer passed.

    `mistake` names the known mistake that the answer matches, if any.
    `attempted` is False for a stub that has not been filled in.
    """

    passed: bool
    message: str
    mistake: str | None = None
    attempted: bool = True

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return self.message

    def _repr_html_(self) -> str:
        colour = GREEN if self.passed else AMBER if self.attempted else GREY
        return panel(prose(self.message), colour)


def prose(message: str) -> str:
    """Escape a message for HTML.

    `Backticked` words become code; what follows a blank line keeps its layout.
    """
    verdict, _, details = message.partition("\n\n")
    body = re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(verdict))
    if details:
        body += f'<pre style="overflow-x:auto">{escape(details)}</pre>'
    return body


def panel(body: str, colour: str) -> str:
    """Frame HTML in a see-through tint that suits light and dark pages."""
    return (
        '<div class="lab-report tex2jax_ignore mathjax_ignore" '
        f'style="border-left:4px solid {colour};background:{colour}1a;'
        f'padding:.5em .8em;overflow-wrap:anywhere">{body}</div>'
    )
