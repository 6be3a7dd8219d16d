"""The types that the stages exchange, and the contracts that data must meet."""
