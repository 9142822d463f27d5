"""What is minimised: a family's loss, and the penalty."""
