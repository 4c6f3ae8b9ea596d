"""A diagram of the model: slots, assemblies, lateral weights and Tempotrons, awake and asleep."""

from matplotlib.patches import Circle, FancyArrowPatch, Rectangle

from protocols.common import write
from scaffold import plots

DIGITS, EPISODE, CELLS = "149", "491194", 4
COLOURS = dict(zip(DIGITS, plots.PALETTE, strict=False))


def height(digit):
    return 2 - DIGITS.index(digit)


def arrow(ax, start, end, bend=0.0, **look):
    style = {"arrowstyle": "-|>", "mutation_scale": 8, "color": "0.3", "lw": 0.8} | look
    ax.add_patch(FancyArrowPatch(start, end, connectionstyle=f"arc3,rad={bend}", **style))


def hippocampus(ax, replayed):
    """A column for each slot, and in it an assembly of four cells for each digit."""
    for slot, shown in enumerate(EPISODE):
        ax.add_patch(Rectangle((slot - 0.38, -0.45), 0.76, 2.9, color="0.94", zorder=0))
        ax.text(slot, -0.6, f"Slot {slot + 1}\n{slot * 12.5:g} ms", ha="center", va="top")
        for digit in DIGITS:
            fill = COLOURS[digit] if digit == shown and slot < replayed else "white"
            for cell in range(CELLS):
                place = slot + 0.24 * (cell % 2 - 0.5), height(digit) + 0.24 * (cell // 2 - 0.5)
                ax.add_patch(Circle(place, 0.095, facecolor=fill, edgecolor=COLOURS[digit]))
    for digit in DIGITS:
        ax.text(-0.5, height(digit), f"Digit {digit}", ha="right", va="center")
    ax.set(xlim=(-1.4, 8.6), ylim=(-1.3, 3.9), aspect="equal")
    ax.axis("off")


def asleep(ax):
    hippocampus(ax, replayed=6)
    for first in range(3):
        y = height(EPISODE[first]) + 0.25
        arrow(
            ax,
            (first + 0.1, y),
            (4.9 - first, y),
            (-0.75, -0.3, -0.45)[first],
            lw=1.6,
            color="black",
        )
    ax.text(
        2.5,
        3.3,
        "Lateral weights grow between cells that spike within\ntens of ms (STDP)",
        ha="center",
    )
    ax.text(
        5.7,
        1,
        "Filled: an assembly that\nis replayed.\n\nA second of life\ntakes 12.5 ms.",
        va="center",
    )
    ax.set_title("Asleep: whole episodes replay, and the hippocampus learns", loc="left")


def awake(ax):
    hippocampus(ax, replayed=5)
    arrow(ax, (0.1, 1.25), (4.9, 1.25), -0.75, lw=1.6, color="black")
    ax.add_patch(Circle((5, height("4")), 0.32, fill=False, linestyle="--", color=COLOURS["4"]))
    ax.text(
        2.5,
        3.3,
        "After sleep, the lateral weights fill in\nthe free slot (completion)",
        ha="center",
    )
    for digit in DIGITS:
        chosen = digit == EPISODE[-1]
        fill = COLOURS[digit] if chosen else "white"
        ax.add_patch(Circle((7, height(digit)), 0.3, facecolor=fill, edgecolor=COLOURS[digit]))
        ax.text(
            7, height(digit), digit, ha="center", va="center", color="white" if chosen else "black"
        )
        for source in range(3):
            arrow(ax, (5.45, source), (6.7, height(digit)), color="0.6", lw=0.5)
    ax.text(7, 2.55, "Prefrontal Tempotrons,\neach reading all cells", ha="center")
    ax.text(7, -0.6, "The highest peak\nis the prediction", ha="center", va="top")
    ax.set_title("Awake: only the cue replays, and the readout learns", loc="left")


@plots.styled
def main():
    figure = plots.canvas(11, 3.2)
    for draw, ax in zip((asleep, awake), figure.subplots(1, 2), strict=True):
        draw(ax)
    write("model/diagram", figure)


if __name__ == "__main__":
    main()
