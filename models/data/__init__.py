"""Reading images, class folders and feature files."""
