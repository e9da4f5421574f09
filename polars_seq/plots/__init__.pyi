from .index_plots import flagged_index as flagged_index
from .index_plots import index as index
from .period_plots import distribution as distribution
from .period_plots import entropy as entropy
from .period_plots import modal_states as modal_states
from .summary_plots import frequent_sequences as frequent_sequences
from .summary_plots import mean_time as mean_time
from .summary_plots import transition_rates as transition_rates
