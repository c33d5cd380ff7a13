"""The spectrum of G along training, beside the damping."""

import pandas as pd
from matplotlib.figure import Figure

from adaptive_hf.report import names, style, wording
from adaptive_hf.report.wording import Table

COLOURS = (style.ORANGE, style.GREEN, style.BLUE)  # from early to late


def figure(spectra: pd.DataFrame) -> Figure | None:
    if spectra.empty:
        return None
    optimizers = spectra.groupby("optimizer", sort=False)
    drawn, axes = style.grid(optimizers.ngroups)
    for ax, (optimizer, own) in zip(axes, optimizers, strict=True):
        for colour, (step, at) in zip(COLOURS, own.groupby("step"), strict=False):
            ax.plot(
                at["rank"], at.eigenvalue, ".-", markersize=3, color=colour, label=f"step {step}"
            )
            ax.axhline(at.damping.iloc[0], color=colour, linestyle=style.DASHED, linewidth=0.9)
        ax.set(xscale="log", yscale="log", xlabel="rank", ylabel="eigenvalue of G")
        ax.set_title(names.method(str(optimizer)))
    for ax in axes:
        values = pd.concat([spectra.eigenvalue, spectra.damping])
        ax.set_ylim(values.min() / 1.5, values.max() * 1.5)
    return drawn


def table(spectra: pd.DataFrame) -> Table:
    return wording.table(
        {
            "optimizer": names.method(it.optimizer),
            "step": f"{it.step:,}",
            "λ": wording.number(it.damping),
            "largest eigenvalue": wording.number(it.eigenvalue),
            "directions left": f"{it.left:,.0f} ± {it.left_error:,.0f}",
        }
        for it in spectra[spectra["rank"] == 1].itertuples()
    )
