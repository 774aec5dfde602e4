"""Metrics and calibration: what replies and verdicts are worth."""
