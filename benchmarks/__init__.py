"""Scripts that measure anonopt. A regular package, so that no installed one takes its name."""
