"""Each condition's own results."""
