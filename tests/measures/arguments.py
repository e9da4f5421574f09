"""From the settings of an R call to the arguments of `distance`."""

from tests.support import square_costs

_NOT_PARAMETERS = ("method", "weighted", "refseq")


def distance_arguments(settings, states):
    """`states` label R's matrices and vectors; the missing state, if they have it, comes last."""
    labels = [state for state in states if state != "*"] + ["*"]
    arguments = {key: value for key, value in settings.items() if key not in _NOT_PARAMETERS}
    if "sm" in arguments:
        arguments["costs"] = arguments.pop("sm")
    for key in ("costs", "prox"):
        if isinstance(table := arguments.get(key), list):
            arguments[key] = square_costs(table, labels[: len(table)])
    if isinstance(arguments.get("indel"), list):
        arguments["indel"] = dict(zip(labels, arguments["indel"], strict=False))
    return arguments
