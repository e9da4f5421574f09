"""Tables for an article, in Word, LaTeX and HTML, and sequences in a notebook."""
