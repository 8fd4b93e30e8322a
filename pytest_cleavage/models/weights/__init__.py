"""A calculator's weights: finding them, knowing them again, and leaving them as they were."""
