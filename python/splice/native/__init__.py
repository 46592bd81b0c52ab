"""The C library, bound with cffi. It knows nothing of models."""
