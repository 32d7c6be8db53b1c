"""From class folders to batches on the device."""
