"""Figure 4 of Dey et al.: do a small naive RNN's hidden states cluster by community?

An untrained network is drawn beside it, since a state that only echoes recent tokens clusters too.
"""

import numpy as np
from scipy.spatial.distance import pdist, squareform

from protocols.common import write
from protocols.dey.common import SUBJECTS, cohort
from scaffold.plots import PALETTE, band, canvas, styled

SMALL = {"rnn.units": 10, "rnn.window": 1, "task.chain": "training", "task.training": 40_000}
NETWORKS = {"Trained": SMALL, "Untrained": SMALL | {"rnn.rate": 0}}
DIMENSIONS = 8
MEMBERS = 3  # tokens in a community; the hub comes after the second


def hidden_states(result, subject):
    """The tokens and their states' cosine distances. A silent state has no direction."""
    hidden = result.details(*result.groups[0], "hidden", subject)
    active = hidden.isel(step=hidden.state.values.any(axis=1))
    return active["item"].values, squareform(pdist(active.state, "cosine"))


def classical_mds(distances):
    """Coordinates, and the share of the positive eigenvalues that each dimension has."""
    centring = np.eye(len(distances)) - 1 / len(distances)
    values, vectors = np.linalg.eigh(-centring @ distances**2 @ centring / 2)
    values, vectors = values[::-1].clip(0), vectors[:, ::-1]
    return vectors * np.sqrt(values), values / values.sum()


def separation(items, distances):
    """Mean distances between different tokens of one community, and of the two."""
    community = items // MEMBERS
    pairs = (items[:, None] != items) & (np.maximum.outer(community, community) < 2)
    same = community[:, None] == community
    return {"within": distances[pairs & same].mean(), "between": distances[pairs & ~same].mean()}


def draw_map(ax, items, points, tokens):
    for item, token in enumerate(tokens):
        colour, marker = PALETTE[item // MEMBERS], "o^s"[item % MEMBERS]
        ax.scatter(*points[items == item, :2].T, 12, colour, marker=marker, alpha=0.6, label=token)
    ax.set(xlabel="MDS dimension 1", ylabel="MDS dimension 2")
    ax.set_aspect("equal", "datalim")


@styled
def main():
    figure, rows = canvas(9, 2.9), []
    scree, *maps = figure.subplots(1, 3)
    for ax, (name, settings), colour in zip(maps, NETWORKS.items(), ("black", "grey"), strict=True):
        result, shares = cohort("rnn", "rnn-dey", settings), []
        for subject in range(SUBJECTS):
            items, distances = hidden_states(result, subject)
            points, share = classical_mds(distances)
            shares.append(share[:DIMENSIONS])
            row = {"network": name, "subject": subject, "share_in_2d": share[:2].sum()}
            rows.append(row | separation(items, distances))
            if subject == 0:
                draw_map(ax, items, points, result.tokens)
        ax.set_title(f"{name}, subject 0")
        dimensions = 1 + np.arange(DIMENSIONS)
        band(scree, dimensions, np.array(shares), color=colour, marker=".", label=name)
    scree.set(xlabel="MDS dimension", ylabel="Share of variance", title=f"{SUBJECTS} subjects")
    scree.legend()
    figure.legend(*ax.get_legend_handles_labels(), loc="outside right center", title="Token")
    write("dey/figure-4", figure, rows)


if __name__ == "__main__":
    main()
