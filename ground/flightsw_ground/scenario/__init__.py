"""Scenarios: what a mission is, read from TOML and overrides, and checked before anything flies."""
