"""The additive model: how smooth each of its terms is, and for `formula=auto`, which terms it has."""
