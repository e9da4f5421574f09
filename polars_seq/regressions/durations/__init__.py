"""The time until an event, such as death, by cluster."""
