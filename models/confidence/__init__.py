"""How far an answer can be trusted: calibration, unknown images, prediction sets and the report."""
