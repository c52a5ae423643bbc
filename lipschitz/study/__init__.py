"""From settings to planned runs, and through tuning to confirmed runs."""
