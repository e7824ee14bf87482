"""The trials' scores as a picture of C against Kn."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle


def draw_heat_map(rows: Sequence[Mapping[str, Any]], path: Path) -> None:
    """Each cell holds the best score of its pair. The chosen pair is framed."""
    chunks = sorted({row["num_chunks"] for row in rows})
    kernels = sorted({row["num_kernels"] for row in rows})
    scores = np.full((len(kernels), len(chunks)), np.nan)
    size = (max(2.5 + 0.6 * len(chunks), 5.5), 1.8 + 0.45 * len(kernels))
    figure = Figure(figsize=size, layout="constrained")
    axes = figure.subplots()
    for row in rows:
        y, x = kernels.index(row["num_kernels"]), chunks.index(row["num_chunks"])
        scores[y, x] = np.fmax(scores[y, x], 100 * row["score"])
        if row["chosen"]:
            frame = Rectangle((x - 0.5, y - 0.5), 1, 1, fill=False, linewidth=3, clip_on=False)
            axes.add_patch(frame)
    image = axes.imshow(scores, cmap="viridis", origin="lower", aspect="auto")
    figure.colorbar(image, label="validation micro-F1")
    is_bright = np.asarray(image.norm(scores)) >= 0.5
    for y, x in np.argwhere(~np.isnan(scores)):
        colour = "black" if is_bright[y, x] else "white"
        axes.text(x, y, f"{scores[y, x]:.1f}", ha="center", va="center", color=colour)
    axes.set_xticks(range(len(chunks)), chunks)
    axes.set_yticks(range(len(kernels)), kernels)
    axes.set(xlabel="C, the number of chunks", ylabel="Kn, the number of kernels")
    axes.set_title("Scores on the first seed; the chosen pair is framed", fontsize="medium")
    figure.savefig(path, dpi=120)
