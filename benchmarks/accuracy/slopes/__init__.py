"""Slopes of ungrouped planes, beside six rivals and an oracle."""
