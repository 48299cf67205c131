"""Training the line model from rendered TEI and from labelled OCR."""
