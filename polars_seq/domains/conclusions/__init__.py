"""The whole joint analysis: its steps in one call, their verdict, and the words for it."""
