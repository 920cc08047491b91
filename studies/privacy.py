"""Accuracy against epsilon, for the default circuit and a network of its size. See privacy.md.

python studies/privacy.py
"""

from typing import Any

from driver import QUICK, accuracy, fly, fly_seeds, print_table

MISSION = {"training.rounds": 12}
MODELS: dict[str, dict[str, Any]] = {
    "Circuit": {},
    "`mlp`": {"model.learner": "mlp", "model.hidden": [13]},
}
MULTIPLIERS = (0.5, 1, 2, 5)
CLIP_NORMS = (0.1, 0.3, 1, 3)
TUNING_SEED = 100


def row(title: str, model: dict[str, Any], multiplier: float) -> list[str]:
    """The clip norm is chosen on validation rows, at a seed that is not among those reported."""
    cases = {
        norm: MISSION | model | {"privacy.noise_multiplier": multiplier, "privacy.clip_norm": norm}
        for norm in CLIP_NORMS
    }
    validation = {
        norm: fly(QUICK | case | {"seed": TUNING_SEED}).rounds[-1]["server_val_accuracy"]
        for norm, case in cases.items()
    }
    best = max(CLIP_NORMS, key=validation.__getitem__)
    flights = fly_seeds(cases[best])
    return [
        title,
        f"{multiplier:g}",
        *(f"{max(each.summary[key] for each in flights):.1f}" for key in ("epsilon", "epsilon_any_rows")),
        *(f"{validation[norm]:.3f}" for norm in CLIP_NORMS),
        f"{best:g}",
        accuracy(flights),
    ]


def rows(title: str, model: dict[str, Any]) -> list[list[str]]:
    without_privacy = [
        title,
        "0",
        *[""] * (2 + len(CLIP_NORMS)),
        "none",
        accuracy(fly_seeds(MISSION | model)),
    ]
    return [without_privacy, *(row(title, model, multiplier) for multiplier in MULTIPLIERS)]


if __name__ == "__main__":
    print_table(
        "Epsilon, validation accuracy at each clip norm, and test accuracy at the best",
        ["Model", "Noise", "`epsilon`", "`epsilon_any_rows`", *map(str, CLIP_NORMS), "Chosen", "Test"],
        (each for title, model in MODELS.items() for each in rows(title, model)),
    )
