"""The confidence of answers: calibration, unknown images, prediction sets and the report."""
