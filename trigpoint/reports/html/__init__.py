"""Pages: the report, and the parts that an audit, a comparison and the web view share with it."""
