"""Accuracy, calibration and precision-recall metrics."""
