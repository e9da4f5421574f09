"""From a chart to its file: the shared look, edits, fitting to a page, fonts and formats."""
