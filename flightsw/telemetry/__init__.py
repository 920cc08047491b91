"""Commands and telemetry: what each packet holds, its PUS encoding, and the service that carries it."""
