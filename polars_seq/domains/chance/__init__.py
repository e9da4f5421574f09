"""What independent domains would give: the null distributions of the tests."""
