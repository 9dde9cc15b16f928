"""Results as people read them. A report is built once, as a document, and written in any format."""
