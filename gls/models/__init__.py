"""The forms that a law can take."""
