"""R's notation for models, parsed and never run: from a formula's text to its list of terms."""
