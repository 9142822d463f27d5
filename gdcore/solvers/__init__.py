"""The training loop, its state, and the methods `auto`, `exact` and textbook descent behind one `step`."""
