"""All that an operator can ask or order, as functions that return values."""
