from .index_plots import flagged_index as flagged_index
from .index_plots import index as index
