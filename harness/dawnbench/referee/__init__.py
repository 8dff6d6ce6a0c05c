"""The referee: it holds the clock and the labels, and trusts nothing that an entry sends."""
