from .index_plots import flagged_index as flagged_index
from .index_plots import index as index
from .period_plots import distribution as distribution
from .period_plots import entropy as entropy
from .period_plots import modal_states as modal_states
