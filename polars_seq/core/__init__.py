"""What every layer needs: errors, settings, compilation and the rules for frames."""
