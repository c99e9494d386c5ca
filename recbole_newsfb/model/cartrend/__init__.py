"""The parts of CARTrend. docs/cartrend.md follows a request through them."""
