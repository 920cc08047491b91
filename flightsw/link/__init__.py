"""The link stack, from the top: custody and routing, sealing, transfers, packets, frames."""
