"""Sweeps: many missions on Dask, and their comparison.

`plan` turns cases and seeds into trials, each named by a fingerprint of all that decides its result.
`cluster` hands trials to `worker`, which returns a run's files as bytes, so no file system is shared.
`running` keeps them in the sweep's folder, and `results` and `report` are derived from what that holds.
"""
