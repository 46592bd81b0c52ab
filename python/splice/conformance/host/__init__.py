"""A host of the suite's own, which calls a vendor's tables directly and watches all it does."""
