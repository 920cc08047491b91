"""What the archive is given before launch: all that a report or a saved model needs, besides the rounds."""

from typing import Any

import numpy as np

from flightsw_ground.control.preparation import Flight


def launch_documents(flight: Flight) -> dict[str, Any]:
    return {"scenario": flight.setup.as_toml(), "nodes": flight.mission.plan.names, "satellites": []}


def launch_arrays(flight: Flight) -> dict[str, Any]:
    model = {
        "parameters": flight.mission.initial_model.parameters,
        "classifier": np.frombuffer(flight.manifest.classifier, np.uint8),
        "circuit_qpy": np.frombuffer(flight.design.qpy(), np.uint8),
        "classes": np.array(flight.dataset.classes),
        **flight.dataset.preprocessing.to_arrays(),
    }
    return {"windows": flight.sky.windows} | {f"model/{name}": array for name, array in model.items()}
