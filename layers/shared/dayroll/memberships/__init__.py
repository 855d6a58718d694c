"""What members hold, the rights that follow from it, and the nightly sweep."""
