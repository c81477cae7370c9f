"""What the catalogue says about each item: its terms, and the similarity that follows from them."""
