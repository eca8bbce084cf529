"""Studies of error and interval coverage: python -m benchmarks.accuracy STUDY."""
