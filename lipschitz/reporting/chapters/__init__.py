"""The report's chapters. A module's `chapter` yields its blocks, or none if it does not apply."""
