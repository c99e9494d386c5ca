"""One module for each source, with a function `read(inputs, options) -> Log`."""
