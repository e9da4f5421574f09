"""One module for each area; its functions marked `@benchmark` yield comparisons."""
