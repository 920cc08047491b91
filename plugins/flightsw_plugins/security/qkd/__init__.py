"""Quantum key distribution: three protocols on one pipeline of sifting, Cascade and hashing."""
