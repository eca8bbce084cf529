"""Simulated multi-device databases, beside a mixed model."""
