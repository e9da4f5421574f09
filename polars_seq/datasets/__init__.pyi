from .working_lives import careers as careers
