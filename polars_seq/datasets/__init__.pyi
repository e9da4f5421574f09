from .life_domains import domains as domains
from .working_lives import careers as careers
