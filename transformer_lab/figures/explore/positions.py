"""The sinusoids as clock hands, and how alike two positions look."""

from transformer_lab.figures.explore.widget import Widget, still
from transformer_lab.models.positions import sinusoidal_positions

WIDTH = 64


def explore_positions() -> None:
    """Display two positions' hands, and the similarity of positions."""
    positions_figure().show()


def positions_figure() -> Widget:
    places = [0, 1, 2, 10, 11, 50]
    vectors = sinusoidal_positions(max(places) + 1, WIDTH)[places]
    similarity = (vectors @ vectors.T / (WIDTH / 2)).tolist()
    rows = [
        [(str(place), 0.0), *((f"{value:.2f}", value) for value in row)]
        for place, row in zip(places, similarity, strict=True)
    ]
    return Widget(
        "positions",
        "Two positions as clock hands, and the similarity of positions.",
        {"width": WIDTH},
        still(
            f"The similarity of two positions, with {WIDTH} features and "
            "base 10,000.",
            ["position", *map(str, places)],
            rows,
        ),
    )
