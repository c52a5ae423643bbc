"""Audits a training step that uses nothing of this package."""
