"""`pytest-cleavage build`: from bulk crystals to a labelled data set."""
