"""Results as sentences, figures and HTML."""
