"""The forms that a law can take, behind the interface in `interface.py`."""
