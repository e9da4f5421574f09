"""Time: dates, steps, the names of periods, and the axis that they form."""
