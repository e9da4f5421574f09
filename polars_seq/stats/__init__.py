"""What analyses share: who is analysed, permutation tests, and sums over pairs."""
