"""Functions from a figure's data to its drawing. They see no study, so they draw just that data."""
