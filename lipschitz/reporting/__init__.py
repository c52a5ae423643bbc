"""From findings to sentences, figures, tables and the PDF. It computes no statistics."""
